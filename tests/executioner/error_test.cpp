// A refused op says what is wrong, and writes nothing.

#include "executioner/common.hpp"

namespace opx_test {
namespace {

template <class... Errors>
constexpr bool all_are_errors = (std::is_base_of_v<opx::Error, Errors> && ...);
static_assert(std::is_base_of_v<std::runtime_error, opx::Error>);
static_assert(
    all_are_errors<opx::DTypeError, opx::ShapeError, opx::ArithmeticError, opx::DeviceError, opx::LinalgError,
                   opx::Panic, opx::ScopeError, opx::FormatError, opx::ConfigError>);
static_assert(std::is_nothrow_copy_constructible_v<opx::Panic>);

Array f32(const opx::Dims& shape) { return opx::full(shape, 7, {.dtype = DType::f32}); }
Array f64(const opx::Dims& shape) { return opx::full(shape, 7, {.dtype = DType::f64}); }
Array i32(const opx::Dims& shape) { return opx::full(shape, 7, {.dtype = DType::i32}); }

OPX_SUITE_ON_EACH_DEVICE(Errors);

TEST_P(Errors, MixedDtypesNameBothAndAstype) {
  EXPECT_REFUSED(opx::DTypeError, opx::add(f32({178, 13}), f64({13})), "add(f32[178, 13], f64[13])",
                 "astype");
  EXPECT_REFUSED(opx::DTypeError, f32({2}).assign(i32({2})), "assign", "f32", "i32", "astype");
  EXPECT_REFUSED(opx::DTypeError, linalg::gemm(f32({2, 2}), f64({2, 2})), "linalg.gemm", "f32", "f64",
                 "astype");
  EXPECT_REFUSED(opx::DTypeError, linalg::trsm(f64({2, 2}), f32({2})), "linalg.trsm", "f32", "f64", "astype");
}

TEST_P(Errors, ADtypeThatTheOpDoesNotTakeIsNamed) {
  const Array half = opx::eye(2, {.dtype = DType::f16});
  EXPECT_REFUSED(opx::DTypeError, opx::exp(i32({2})), "exp", "i32", "astype");
  EXPECT_REFUSED(opx::DTypeError, opx::sum(f64({2}), {.dtype = DType::f32}), "sum", "f64", "f32");
  EXPECT_REFUSED(opx::DTypeError, f32({2}).astype(DType::utf8), "utf8");
  EXPECT_REFUSED(opx::DTypeError, linalg::iamax(i32({2})), "linalg.iamax", "i32");
  EXPECT_REFUSED(opx::DTypeError, linalg::syrk(i32({2, 2})), "linalg.syrk", "i32");
  EXPECT_REFUSED(opx::DTypeError, linalg::potrf(half), "linalg.potrf", "f16");
  EXPECT_REFUSED(opx::DTypeError, linalg::trsm(half, half), "linalg.trsm", "f16");
}

TEST_P(Errors, ANumberThatTheDtypeCannotHoldIsNamed) {
  const Array bytes = opx::ones({2}, {.dtype = DType::u8});
  EXPECT_REFUSED(opx::DTypeError, opx::add(bytes, 300), "add", "300", "u8");
  EXPECT_REFUSED(opx::DTypeError, bytes.assign(-1), "-1", "u8");
  EXPECT_REFUSED(opx::DTypeError, opx::count(bytes, opx::cond::less(0.5)), "count", "0.5", "u8");
}

TEST_P(Errors, ShapesThatDoNotFitAreNamed) {
  EXPECT_REFUSED(opx::ShapeError, opx::multiply(f32({2, 3}), f32({4})), "multiply", "[2, 3]", "[4]");
  EXPECT_REFUSED(opx::ShapeError, opx::sum(f32({2, 3}), {.axes = {-5}}), "sum", "[2, 3]", "-5");
  EXPECT_REFUSED(opx::ShapeError, opx::profiler::tad_penalties(f32({2, 3}), {-5}), "-5");
  EXPECT_REFUSED(opx::ShapeError, opx::max(f32({0})), "max", "[0]");
  EXPECT_REFUSED(opx::ShapeError, linalg::iamax(f32({0})), "linalg.iamax", "[0]");
  EXPECT_REFUSED(opx::ShapeError, linalg::gemm(f32({2, 3}), f32({4, 5})), "linalg.gemm", "[2, 3]", "[4, 5]");
  EXPECT_REFUSED(opx::ShapeError, linalg::gemm(f32({2, 2, 2}), f32({3, 2, 2})), "[2, 2, 2]");
  EXPECT_REFUSED(opx::ShapeError, linalg::syrk(f32({})), "linalg.syrk");
  EXPECT_REFUSED(opx::ShapeError, linalg::potrf(f32({2, 3})), "linalg.potrf", "[2, 3]");
  EXPECT_REFUSED(opx::ShapeError, linalg::trsm(f32({2, 3}), f32({2, 3})), "linalg.trsm", "[2, 3]");
  EXPECT_REFUSED(opx::ShapeError, linalg::trsm(f32({2, 2}), f32({3, 2})), "[2, 2]", "[3, 2]");
  EXPECT_REFUSED(opx::ShapeError, linalg::trsm(f32({2, 2}), f32({2, 3}), {.side = opx::Side::right}),
                 "[2, 3]");
}

TEST_P(Errors, EveryOperatorNamesItsCallersLine) {
  const Array x = f32({2});
  const Array y = f64({2});
  const Array whole = i32({2});
  EXPECT_REFUSED(opx::DTypeError, x + y, "add");
  EXPECT_REFUSED(opx::DTypeError, x - y, "subtract");
  EXPECT_REFUSED(opx::DTypeError, x * y, "multiply");
  EXPECT_REFUSED(opx::DTypeError, x / y, "divide");
  EXPECT_REFUSED(opx::DTypeError, x += y, "add");
  EXPECT_REFUSED(opx::DTypeError, x -= y, "subtract");
  EXPECT_REFUSED(opx::DTypeError, x *= y, "multiply");
  EXPECT_REFUSED(opx::DTypeError, x /= y, "divide");
  EXPECT_REFUSED(opx::DTypeError, 0.5 + whole, "add");
  EXPECT_REFUSED(opx::DTypeError, 0.5 - whole, "subtract");
  EXPECT_REFUSED(opx::DTypeError, 0.5 * whole, "multiply");
  EXPECT_REFUSED(opx::DTypeError, 0.5 / whole, "divide");
  EXPECT_REFUSED(opx::ScopeError, -Array());
}

TEST_P(Errors, AWrapperCanPassOnItsCallersSite) {
  const opx::Site caller{"model.cpp", 41, "train"};
  EXPECT_TRUE(names_site(message_of<opx::DTypeError>([&] { opx::exp(i32({2}), {}, caller); }), caller));
}

TEST_P(Errors, TwoNumbersAreNoOperands) { EXPECT_REFUSED(opx::Error, opx::add(1, 2), "add"); }

TEST_P(Errors, AnEmptyHandleIsAScopeError) {
  const Array none;
  EXPECT_FALSE(none.has_value());
  EXPECT_REFUSED(opx::ScopeError, opx::exp(none));
  EXPECT_REFUSED(opx::ScopeError, f32({2}) + none);
  EXPECT_REFUSED(opx::ScopeError, opx::sum(none));
  EXPECT_REFUSED(opx::ScopeError, none.copy());
  EXPECT_REFUSED(opx::ScopeError, none.slice(0, {}));
  EXPECT_REFUSED(opx::ScopeError, none.assign(1));
  EXPECT_REFUSED(opx::ScopeError, f32({2}).assign(none));
  EXPECT_REFUSED(opx::ScopeError, none.item<float>());
  EXPECT_REFUSED(opx::ScopeError, linalg::gemm(f32({2, 2}), none));
  EXPECT_REFUSED(opx::ScopeError, linalg::iamax(none));
  EXPECT_REFUSED(opx::ScopeError, opx::execute("abs", {none}));
  EXPECT_THROW(static_cast<void>(none.shape()), opx::ScopeError);
  EXPECT_THROW(static_cast<void>(none.transpose()), opx::ScopeError);
  EXPECT_THROW(opx::profiler::penalties({none}), opx::ScopeError);
}

TEST_P(Errors, AMissingDeviceIsNamed) {
  const opx::Device absent = opx::Device::cuda(99);
  EXPECT_REFUSED(opx::DeviceError, f32({2}).to(absent), "cuda:99");
  EXPECT_REFUSED(opx::DeviceError, opx::zeros({2}, {.device = absent}), "cuda:99");
  EXPECT_THROW(opx::set_default_device(absent), opx::DeviceError);
  EXPECT_EQ(opx::default_device(), GetParam());
}

TEST_P(Errors, AFileThatIsNotThereIsNamed) {
  EXPECT_REFUSED(opx::FormatError, opx::load("no-such-folder/table.npy"), "no-such-folder/table.npy");
}

TEST_P(Errors, AMatrixThatIsNotPositiveDefiniteNamesItsMinor) {
  EXPECT_REFUSED(opx::LinalgError, linalg::potrf(-f64({5, 5})), "linalg.potrf", "f64[5, 5]", "leading minor",
                 "positive definite");
}

TEST_P(Errors, ABadSettingLeavesTheOldOne) {
  const int before = opx::threads();
  EXPECT_THAT(message_of<opx::ConfigError>([] { opx::set_threads(0); }), mentions({"1024"}));
  EXPECT_THROW(opx::set_threads(1025), opx::ConfigError);
  EXPECT_EQ(opx::threads(), before);
  EXPECT_THROW(opx::set_default_dtype(DType::utf8), opx::Error);
  EXPECT_EQ(opx::default_dtype(), DType::f32);
}

TEST_P(Errors, BetaNeedsAnOut) {
  EXPECT_REFUSED(opx::ConfigError, linalg::gemm(f32({2, 2}), f32({2, 2}), {.beta = 1}), "beta", "out");
  EXPECT_REFUSED(opx::ConfigError, linalg::syrk(f32({2, 2}), {.beta = 0.5}), "beta", "out");
}

OPX_SUITE_ON_EACH_DEVICE(ARefusedOp);

TEST_P(ARefusedOp, LeavesAnOutOfTheWrongShapeAlone) {
  const Array a = opx::eye(2);
  const Array out = f32({3, 2});
  EXPECT_REFUSED(opx::ShapeError, opx::exp(a, {.out = out}), "out", "[3, 2]", "[2, 2]");
  EXPECT_REFUSED(opx::ShapeError, opx::exp(f32({2}), {.out = out}), "out", "[3, 2]");
  EXPECT_REFUSED(opx::ShapeError, out += f32({4, 3, 2}), "[3, 2]", "[4, 3, 2]");
  EXPECT_REFUSED(opx::ShapeError, out.assign(a), "[3, 2]", "[2, 2]");
  EXPECT_REFUSED(opx::ShapeError, opx::sum(a, {.axes = {0}, .out = out}), "out", "[3, 2]");
  EXPECT_REFUSED(opx::ShapeError, linalg::syrk(a, {.out = out}), "out", "[3, 2]");
  EXPECT_REFUSED(opx::ShapeError, linalg::potrf(a, {.out = out}), "out", "[3, 2]");
  EXPECT_REFUSED(opx::ShapeError, linalg::trsm(a, a, {.out = out}), "out", "[3, 2]");
  EXPECT_REFUSED(opx::ShapeError, linalg::gemm(a, a, {.out = out}), "out", "[3, 2]");
  EXPECT_THAT(values_of(out), Each(7));
}

TEST_P(ARefusedOp, LeavesAnOutOfTheWrongDtypeAlone) {
  const Array a = opx::eye(2);
  const Array out = f64({2, 2});
  EXPECT_REFUSED(opx::DTypeError, opx::add(a, a, {.out = out}), "out", "f32", "f64");
  EXPECT_REFUSED(opx::DTypeError, opx::match(a, opx::cond::nan(), {.out = out}), "out", "bool", "f64");
  EXPECT_REFUSED(opx::DTypeError, opx::argmax(a, {.axes = {0}, .out = out.tad(0, {1})}), "out", "i64", "f64");
  EXPECT_REFUSED(opx::DTypeError, linalg::syrk(a, {.out = out}), "out", "f32", "f64");
  EXPECT_REFUSED(opx::DTypeError, linalg::potrf(a, {.out = out}), "out", "f32", "f64");
  EXPECT_REFUSED(opx::DTypeError, linalg::trsm(a, a, {.out = out}), "out", "f32", "f64");
  EXPECT_REFUSED(opx::DTypeError, linalg::gemm(a, a, {.out = out}), "out", "f32", "f64");
  EXPECT_THAT(values_of(out), Each(7));
}

TEST_P(ARefusedOp, LeavesAnOutThatOverlapsItselfAlone) {
  std::vector<float> memory(4, 7);
  const Array a = opx::eye(2);
  for (const opx::Dims& strides : {opx::Dims{0, 1}, opx::Dims{1, 1}, opx::Dims{-1, 1}}) {
    const Array out = opx::wrap(&memory[1], {2, 2}, strides);
    EXPECT_REFUSED(opx::ShapeError, opx::exp(a, {.out = out}), "overlap");
    EXPECT_REFUSED(opx::ShapeError, out.assign(a), "overlap");
    EXPECT_REFUSED(opx::ShapeError, opx::sum(f32({2, 2, 2}), {.axes = {0}, .out = out}), "overlap");
    EXPECT_REFUSED(opx::ShapeError, linalg::gemm(a, a, {.out = out}), "overlap");
    EXPECT_REFUSED(opx::ShapeError, linalg::potrf(a, {.out = out}), "overlap");
  }
  EXPECT_THAT(memory, Each(7));
}

TEST_P(ARefusedOp, WritesNothingThoughOnlyTheLastDivisorIsZero) {
  constexpr std::int64_t size = 300000;  // This makes many tiles, and is enough for threads.
  const Array x = i32({size});
  const Array divisors = i32({size});
  divisors.slice(0, {.start = -1}).assign(0);
  EXPECT_REFUSED(opx::ArithmeticError, x /= divisors, "divide", "i32");
  EXPECT_REFUSED(opx::ArithmeticError, x /= 0, "divide", "i32");
  EXPECT_EQ(x.to_vector<int>(), std::vector<int>(size, 7));
}

TEST_P(ARefusedOp, LeavesTheInputOfAFailedFactorisationAlone) {
  const Array a = opx::array<double>({4, 2, 2, -5}, {2, 2});
  EXPECT_THROW(linalg::potrf(a), opx::LinalgError);
  EXPECT_THAT(values_of(a), ElementsAre(4, 2, 2, -5));
}

TEST_P(Errors, DimsCountFromTheEndAndRefuseWhatTheyLack) {
  for (const opx::Dims& dims : {opx::Dims{4, 5}, opx::Dims{4, 1, 1, 1, 1, 1, 1, 5}}) {
    EXPECT_EQ(dims[-1], 5);
    EXPECT_EQ(dims[-std::ssize(dims)], 4);
    EXPECT_THROW(static_cast<void>(dims[dims.size()]), opx::ShapeError);
    EXPECT_THROW(static_cast<void>(dims[-std::ssize(dims) - 1]), opx::ShapeError);
  }
}

TEST_P(Errors, ReshapeTakesOneOpenExtent) {
  EXPECT_REFUSED(opx::ShapeError, f32({4}).reshape({-1, -1}), "[-1, -1]");
}

}  // namespace
}  // namespace opx_test
