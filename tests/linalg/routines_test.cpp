// These tests cover what the sweep leaves out: large sizes, bad input, panic, overlap and the profile.

#include <iostream>

#include "linalg/cases.hpp"
#include "support/checks.hpp"
#include "support/sanitized.hpp"

namespace opx::test::matrices {
namespace {

using Complex = std::complex<double>;
using opx_test::inf;
using opx_test::nan;
constexpr double huge = 1e200;

OPX_SUITE_ON_EACH_DEVICE(Linalg);

Array reals(const std::vector<double>& values, const Dims& shape = {2, 2}) {
  return array<double>(values, shape);
}
Array complex_numbers(const std::vector<Complex>& values, const Dims& shape) {
  return array<Complex>(values, shape);
}
Array filled(const Dims& shape, DType dtype, Order order = Order::c) {
  return ones(shape, {.dtype = dtype, .order = order});
}

TEST_P(Linalg, HoldsAtSizesThatAreBlockedAndThreaded) {
  const bool in_full = !opx_test::on_gpu() && !opx_test::sanitized();
  std::size_t turn = 0;
  for (const auto* const routines : {&blas_routines(), &lapack_routines()}) {
    // LAPACK switches to blocked code past an order of 128, and BLAS gets threads from 102.
    const int64_t size = !in_full ? 40 : routines == &blas_routines() ? 122 : 156;
    for (const Routine& routine : *routines) {
      const std::vector<DType> dtypes = routine.takes.members();
      const std::size_t step = routines == &blas_routines() ? dtypes.size() : 2;
      for (std::size_t i = ++turn % step; i < dtypes.size(); i += step) {
        Trial trial(routine.op, dtypes[i], (turn + i) % 3 == 0 ? Form::strided : Form::contiguous);
        Case one(trial, routine.op == "linalg.gemm" ? std::min<int64_t>(size, 70) : size);
        routine.check(one);
      }
    }
  }
}

/// Runs a property on cases in f32 and f64, in which each operand has a layout of its own.
void for_all_cases(const std::string& op, int count, const std::function<void(Case&)>& property,
                   int64_t size = 0) {
  for_all(op, count, [&](Random& random) {
    cuda::set_sync(!random.coin());
    const DType dtype = random.pick(blas_reals.members());
    Trial trial(op, dtype, random);
    Case one(trial, size);
    property(one);
  });
}

const Routine& routine_of(const std::string& op) {
  const auto found = std::ranges::find(blas_routines(), op, &Routine::op);
  return found != blas_routines().end() ? *found : *std::ranges::find(lapack_routines(), op, &Routine::op);
}

TEST_P(Linalg, TheCommonRoutinesTakeAnyMixOfLayouts) {
  for (const char* op : {"linalg.gemm", "linalg.syrk", "linalg.potrf", "linalg.trsm", "linalg.iamax"})
    for_all_cases(op, opx_test::by_device(1500, 400), routine_of(op).check);
}

TEST_P(Linalg, TheCommonRoutinesHoldAtAnOrderNear200) {
  for_all_cases("linalg.gemm", 1, [](Case& one) { check_one_product(one, 203, 203, 203); });
  for (const char* op : {"linalg.syrk", "linalg.potrf", "linalg.trsm"})
    for_all_cases(op, 1, routine_of(op).check, 220);
}

TEST_P(Linalg, GemmHoldsWhereOneExtentIsLong) {
  const int before = threads();
  for_all("a long product", opx_test::by_device(120, 12), [](Random& random) {
    set_threads(random.pick({1, 3}));
    Shape sizes(3);
    for (int64_t& size : sizes) size = random.pick({2, 3, 8, 13, 16, 24, 32});
    sizes[random.below(3)] = random.pick({1024, 1283, 4099});
    const DType dtype = random.pick(blas_reals.members());
    Trial trial("linalg.gemm", dtype, random);
    Case one(trial);
    check_one_product(one, sizes[0], sizes[1], sizes[2]);
  });
  set_threads(before);
}

TEST_P(Linalg, PotrfNamesTheFirstBadMinorWhereverItLies) {
  for_all_cases("linalg.potrf", opx_test::by_device(1500, 400), [](Case& one) {
    Random& random = one.trial;
    const int64_t n = one.extent() + 1;
    Plain a = one.dominant(n).triangle(Uplo::lower, unread);
    const int64_t row = random.below(n);
    // A later failure, which LAPACK itself notices, must not hide a NaN before it.
    if (random.coin()) a.values.back() = -1;
    if (random.coin()) {
      a.values[row * n + random.between(0, row)] = nan;
    } else {
      a.values[row * n + row] = random.pick({0.0, -1.0, -inf});
    }
    const Array placed = one.place(a.turned(one.uplo() == Uplo::upper));
    EXPECT_EQ(thrown_by<LinalgError>([&] { one.run({placed}); }).value().info(), row + 1);
  });
}

/// Returns some window of a square matrix, which may be transposed or reversed.
Array window_of(Random& random, const Array& whole, int64_t rows, int64_t columns) {
  const Array turned = random.coin() ? whole.transpose() : whole;
  const int64_t top = random.between(0, whole.shape()[0] - rows);
  const int64_t left = random.between(0, whole.shape()[0] - columns);
  return turned.slice(0, {top, top + rows})
      .slice(1, {left, left + columns})
      .slice(0, {.step = random.pick({1, 1, -1})});
}

TEST_P(Linalg, TheCommonRoutinesTakeAnyWindowsOfOneMatrixAsOperandsAndOut) {
  for (const std::string op : {"linalg.gemm", "linalg.syrk", "linalg.potrf", "linalg.trsm"}) {
    for_all_cases(op, opx_test::by_device(1500, 400), [&](Case& one) {
      Trial& trial = one.trial;
      const bool solves = op == "linalg.potrf" || op == "linalg.trsm";
      const Array whole = trial.place_out(trial.draw({7, 7}, {1, 3}));
      const int64_t m = trial.between(1, 7);
      const int64_t n = op == "linalg.syrk" || op == "linalg.potrf" ? m : trial.between(1, 7);
      const int64_t k = !solves ? trial.between(1, 7) : op == "linalg.trsm" && !one.on_the_left() ? n : m;
      std::vector operands{window_of(trial, whole, solves ? k : m, k)};
      if (op == "linalg.gemm" || op == "linalg.trsm")
        operands.push_back(window_of(trial, whole, solves ? m : k, n));
      const Array out = solves && trial.coin() ? operands.back() : window_of(trial, whole, m, n);

      if (solves) operands[0].assign(one.place(one.dominant(k)));
      if (!solves) one.factor("beta");
      if (op != "linalg.potrf") one.attributes["alpha"] = 2;
      if (op != "linalg.gemm") one.uplo();
      if (op == "linalg.trsm") {
        one.flag("trans");
        one.flag("unit_diagonal");
      }
      one.attributes["out"] = out.copy();
      std::vector copies = operands;
      for (Array& copy : copies) copy = copy.copy();
      const Tensor wanted = read(one.run(copies).at(0));
      one.attributes["out"] = out;
      trial.expect_returned(out, one.run(operands).at(0));
      trial.expect(out, wanted, {.absolute = 8 * epsilon_of(one.dtype) * Plain::of(wanted).norm()});
    });
  }
}

/// The printed figures include the tests that this process ran earlier.
TEST_P(Linalg, KeepsLapacksResidualsUnder30FromNothingUp) {
  for (const Routine& routine : lapack_routines()) {
    for (const DType dtype : routine.takes.members()) {
      for (const Form form : {Form::empty, Form::contiguous, Form::strided}) {
        Trial trial(routine.op, dtype, form);
        trial.bits();  // One draw makes the cases differ from the sweep's.
        for (int round = 0; round < opx_test::by_device(20, 6); ++round) {
          Case one(trial, form != Form::empty && round == 5 ? 40 : 0);
          routine.check(one);
        }
      }
    }
    std::cout << routine.op << ": worst scaled residual " << worst_residuals().at(routine.op) << '\n';
  }
}

TEST_P(Linalg, ANanOrInfIsALinalgErrorAndNothingIsPrinted) {
  constexpr int64_t n = 5;
  const Array pivots = arange(0, n, 1, {.dtype = DType::i64});
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  std::vector<std::string> missed;
  for (const Routine& routine : lapack_routines()) {
    for (const DType dtype : routine.takes.members()) {
      for (const Complex non_finite : {Complex(nan), Complex(-inf), Complex(1, nan), Complex(1, inf)}) {
        if (non_finite.imag() != 0 && !complexes.has(dtype)) continue;
        for (const std::size_t place : {std::size_t{0}, routine.operands - 1}) {
          std::vector<Array> operands{eye(n, {.dtype = dtype}), pivots, eye(n, {.dtype = dtype})};
          operands.erase(operands.begin() + 1, operands.end() - static_cast<int64_t>(routine.operands - 1));
          operands[place].tad(3, {1}).slice(0, {1, 2}).assign(
              complex_numbers({non_finite}, {1}).astype(dtype));
          const auto error = thrown_by<LinalgError>([&] { execute(routine.op, operands); });
          const bool named =
              error && (routine.op == "linalg.potrf" ? error->info() == 4
                                                     : error->info() == -1 - static_cast<int64_t>(place) &&
                                                           says(error->what(), "[3, 1] is NaN or infinite"));
          if (!named) missed.push_back(routine.op + " of " + to_string(dtype));
        }
      }
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(missed, std::vector<std::string>());
}

TEST_P(Linalg, TheLargestAndSmallestNumbersNeitherHangNorPrint) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  for (const double size : {0x1.fffffep127, 0x1p-149}) {
    const Array a = complex_numbers(
        {{size, size}, size, -size, {size, -size}, {0, size}, size, size, -size, size}, {3, 3});
    for (const Routine& routine : lapack_routines()) {
      for (const DType dtype : {DType::f32, DType::c64}) {
        if (routine.operands == 1 && routine.takes.has(dtype))
          thrown_by<LinalgError>([&] { execute(routine.op, {a.astype(dtype)}); });
      }
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
}

TEST_P(Linalg, ASingularMatrixIsALinalgErrorThatNamesThePivot) {
  for (const DType dtype : blas_dtypes.members()) {
    const Array a = reals({1, 2, 0, 2, 4, 0, 4, 8, 1}, {3, 3}).astype(dtype);
    const Array factor = reals({1, 0, 0, 2, 0, 0, 4, 8, 0}, {3, 3}).astype(dtype);
    const Array b = filled({3}, dtype);
    for (const auto& action :
         std::vector<std::function<void()>>{[&] { linalg::getrf(a); }, [&] { linalg::solve(a, b); },
                                            [&] { linalg::inverse(a); }, [&] { linalg::potrs(factor, b); },
                                            [&] {
                                              linalg::getrs(factor, array<int64_t>({0, 1, 2}), b);
                                            }}) {
      const auto error = thrown_by<LinalgError>(action);
      ASSERT_TRUE(error);
      EXPECT_EQ(error->info(), 2) << error->what();
      EXPECT_TRUE(says(error->what(), "singular") && says(error->what(), "routines_test.cpp"))
          << error->what();
    }
  }
}

TEST_P(Linalg, AMatrixThatIsNotSquareMayHaveAPivotOfZero) {
  for (const DType dtype : blas_dtypes.members()) {
    const auto [wide, pivots] = linalg::getrf(reals({1, 2, 3, 2, 4, 5}, {2, 3}).astype(dtype));
    EXPECT_EQ(wide.to_vector<Complex>(), (std::vector<Complex>{2, 4, 5, 0.5, 0, 0.5}));
    EXPECT_EQ(pivots.to_vector<int64_t>(), (std::vector<int64_t>{1, 1}));
    const Array tall = linalg::getrf(reals({0, 1, 0, 2, 0, 4}, {3, 2}).astype(dtype)).lu;
    EXPECT_EQ(tall.to_vector<Complex>(), (std::vector<Complex>{0, 1, 0, 4, 0, 0.5}));
  }
}

TEST_P(Linalg, FactorsThatOverflowAreALinalgError) {
  const Array growing = reals({1e308, 1e308, -1e308, 1e308});
  const Array wide = reals({1e308, 1e308, 0, -1e308, 1e308, 0}, {2, 3});
  for (const Array& a : {growing, wide}) {
    const auto error = thrown_by<LinalgError>([&] { linalg::getrf(a); });
    ASSERT_TRUE(error);
    EXPECT_TRUE(error->info() == a.shape()[1] + 1 && says(error->what(), "factors overflow"))
        << error->what();
  }
}

TEST(OptionOrder, ByNameIsThatOfTheStruct) {
  using Names = std::vector<std::string>;
  std::map<std::string, Names> options;
  for (const OpInfo& op : ops()) options[op.name] = op.options;
  EXPECT_EQ(options["cumsum"], (Names{"axis", "exclusive", "reverse", "dtype", "out"}));
  EXPECT_EQ(options["linalg.gemv"], (Names{"trans", "conjugate", "alpha", "beta", "out"}));
  EXPECT_EQ(options["linalg.trsv"], (Names{"uplo", "trans", "conjugate", "unit_diagonal", "out"}));
  EXPECT_EQ(options["linalg.getrs"], (Names{"trans", "conjugate", "out"}));
  EXPECT_EQ(options["linalg.trsm"],
            (Names{"side", "uplo", "trans", "unit_diagonal", "alpha", "out", "conjugate"}));
}

TEST_P(Linalg, ABadCallIsRefusedWithNothingWritten) {
  const Array a = reals({2, 1, 1, 2});
  const Array x = reals({1, 2}, {2});
  const Array longer = reals({1, 2, 3}, {3});
  const Array wide = filled({2, 3}, DType::f64);
  const Array z = a.astype(DType::c128);
  const Array out = reals({7, 7}, {2});
  const Array one = filled({1}, DType::f64);
  EXPECT_THROW_SAYING(ShapeError, linalg::dot(x, longer), "one shape");
  EXPECT_THROW_SAYING(ShapeError, linalg::dot(a, a), "a vector");
  EXPECT_THROW_SAYING(ShapeError, linalg::axpy(one, x, {.out = out}), "one shape");
  EXPECT_THROW_SAYING(ShapeError, linalg::rot(x, x, {.out_x = out, .out_y = longer}), "out_y is [3]");
  EXPECT_THROW_SAYING(ShapeError, linalg::swap(out, one.broadcast_to({2})), "y overlaps itself");
  EXPECT_THROW_SAYING(ShapeError, linalg::gemv(wide, x, {.out = out}), "3 columns");
  EXPECT_THROW_SAYING(ShapeError, linalg::symv(wide, x, {.out = out}), "square");
  EXPECT_THROW_SAYING(ShapeError, linalg::trsv(a, a), "a vector");
  EXPECT_THROW_SAYING(ShapeError, linalg::ger(x, longer, a), "must be [2, 3]");
  EXPECT_THROW_SAYING(ShapeError, linalg::gemm(a, x), "rank 1");
  EXPECT_THROW_SAYING(ShapeError, linalg::gemm(a.broadcast_to({2, 2, 2}), a.broadcast_to({3, 2, 2})),
                      "don't broadcast");
  EXPECT_THROW_SAYING(ShapeError, linalg::symm(a, wide, {.side = Side::right}), "3 columns");
  EXPECT_THROW_SAYING(ShapeError, linalg::syr2k(a, wide), "one shape");
  EXPECT_THROW_SAYING(ShapeError, linalg::solve(a, longer), "3 rows");
  EXPECT_THROW_SAYING(ShapeError, linalg::inverse(wide), "square");
  EXPECT_THROW_SAYING(ShapeError, linalg::getrs(a, array<int64_t>({0}), x, {.out = out}), "must be [2]");
  EXPECT_THROW_SAYING(ShapeError, linalg::getrs(a, array<int64_t>({1, 2}), x, {.out = out}), "count from 0");
  EXPECT_THROW_SAYING(ShapeError, linalg::getrs(a, array<int64_t>({-1, 1}), x, {.out = out}), "count from 0");
  EXPECT_THROW_SAYING(ShapeError, linalg::geqrf(one.broadcast_to({int64_t{1} << 31, 1})), "32 bits");
  EXPECT_THROW_SAYING(ShapeError, linalg::gesvd(one.broadcast_to({40000, 40000})), "32 bits");
  EXPECT_THROW_SAYING(ShapeError, linalg::syev(one.broadcast_to({40000, 40000})), "32 bits");
  EXPECT_THROW(linalg::scal(x, {.alpha = Complex(0, 1), .out = out}), DTypeError);
  EXPECT_THROW(linalg::herk(z, {.alpha = Complex(0, 1)}), DTypeError);
  EXPECT_THROW(linalg::rot(z, z, {.s = Complex(0, 1)}), DTypeError);
  EXPECT_THROW(linalg::getrs(a, x, x, {.out = out}), DTypeError);
  EXPECT_THROW(linalg::gemv(a, x, {.beta = 1}), ConfigError);
  EXPECT_EQ(out.to_vector<double>(), (std::vector<double>{7, 7}));
}

TEST_P(Linalg, Nrm2NeitherOverflowsNorVanishes) {
  for (const double unit : {1e180, 1e-180}) {
    EXPECT_NEAR(linalg::nrm2(reals({5 * unit, -12 * unit}, {2})).item<double>() / unit, 13, 13e-14);
    EXPECT_NEAR(linalg::nrm2(complex_numbers({{5 * unit, -12 * unit}}, {1})).item<double>() / unit, 13,
                13e-14);
  }
}

TEST_P(Linalg, SixteenBitProductsAddUpInF32) {
  // A total of 16 bits would stall at 2048, or at 256.
  for (const DType dtype : {DType::f16, DType::bf16})
    EXPECT_EQ(linalg::gemm(filled({2, 4096}, dtype), filled({4096, 2}, dtype)).to_vector<double>(),
              std::vector(4, 4096.0));
}

TEST_P(Linalg, ManySmallItemsAreSharedAmongThreads) {
  const int64_t items = opx_test::by_device(20000, 50);
  const Array numbers = arange(0, items, 1, {.dtype = DType::f64}).reshape({items, 1, 1});
  const Array a = numbers.broadcast_to({items, 4, 4}).copy();
  const std::vector<double> products = linalg::gemm(a, a).to_vector<double>();
  for (int64_t i = 0; i < items * 16; ++i) ASSERT_EQ(products[i], 4 * (i / 16) * (i / 16));
}

struct ExpectedPanic {
  int64_t nans;
  int64_t infs;
  Dims index;
  /// The operand that the value came from, or null if the op made it.
  const char* source = nullptr;
};

void expect_panic(const ExpectedPanic& expected, const std::function<void()>& action,
                  Site site = Site::here()) {
  const testing::ScopedTrace trace(site.file, site.line, "the call");
  set_panic({});
  const auto panic = thrown_by<Panic>(action);
  ASSERT_TRUE(panic);
  EXPECT_EQ(std::tuple(panic->nan_count(), panic->inf_count(), panic->index()),
            std::tuple(expected.nans, expected.infs, expected.index));
  EXPECT_TRUE(says(panic->what(), expected.source == nullptr
                                      ? "made by this op"
                                      : std::string("inherited: ") + expected.source + " already"));
  set_panic({.on = PanicOn::new_values});
  EXPECT_EQ(thrown_by<Panic>(action).has_value(), expected.source == nullptr);
}

TEST_P(Linalg, APanicSaysWhereAndWhetherTheOpMadeIt) {
  const Array clean = reals({2, 1, 1, 2});
  const Array dirty = reals({2, inf, nan, 2});
  const Array x = reals({1, 2}, {2});
  const Array large = reals({1, huge}, {2});
  const Array missing = reals({1, nan}, {2});
  const Array z = complex_numbers({1, {1, nan}}, {2});
  const Array batch = reals({1, 1, 1, 1, 1, huge}, {3, 1, 2, 1});
  const Array halves = full({1, 1}, 300, {.dtype = DType::f16});
  const ModeScope scope(Mode::any_panic);
  expect_panic({0, 1, {}}, [&] { linalg::dot(large, large); });
  expect_panic({1, 0, {}, "y"}, [&] { linalg::dot(x, missing); });
  expect_panic({1, 0, {}, "x"}, [&] { linalg::dotc(z, filled({2}, DType::c128)); });
  expect_panic({1, 0, {}, "x"}, [&] { linalg::nrm2(z); });
  expect_panic({0, 1, {1}}, [&] { linalg::axpy(large, x, {.alpha = huge}); });
  expect_panic({1, 0, {1}, "y"}, [&] { linalg::axpy(missing, missing, {.alpha = 0}); });
  expect_panic({2, 0, {0}, "alpha or beta"}, [&] { linalg::scal(x, {.alpha = nan}); });
  expect_panic({0, 1, {1}}, [&] { linalg::rot(x, large, {.c = huge, .s = 0}); });
  expect_panic({0, 1, {1}}, [&] { linalg::gemv(reals({1, 0, 0, huge}), large); });
  expect_panic({2, 0, {0}, "x"}, [&] { linalg::gemv(clean, missing); });
  expect_panic({2, 0, {0}, "a"}, [&] { linalg::symv(dirty, x); });
  expect_panic({0, 1, {1}}, [&] { linalg::symv(reals({1, nan, 0, huge}), large); });
  expect_panic({1, 0, {1, 0}, "a"}, [&] { linalg::ger(x, x, reals({1, 1, nan, 1})); });
  expect_panic({0, 1, {1, 1}}, [&] { linalg::ger(large, large, clean); });
  expect_panic({1, 0, {0, 1}, "y"}, [&] {
    linalg::geru(filled({1}, DType::c128), z, filled({1, 2}, DType::c128));
  });
  expect_panic({0, 1, {2, 1, 1, 0}}, [&] { linalg::gemm(batch, reals({1, huge}, {2, 1, 1})); });
  expect_panic({6, 0, {0, 1, 0, 0}, "b"}, [&] { linalg::gemm(batch, missing.reshape({2, 1, 1})); });
  expect_panic({0, 1, {0, 0}}, [&] { linalg::gemm(halves, halves); });
  expect_panic({2, 0, {1, 0}, "b"}, [&] {
    linalg::symm(clean, reals({1, 1, nan, 1}), {.side = Side::right});
  });
  expect_panic({3, 0, {0, 1}, "b"}, [&] { linalg::syr2k(x.reshape({2, 1}), missing.reshape({2, 1})); });
  expect_panic({3, 0, {0, 1}, "a"}, [&] { linalg::herk(z.reshape({2, 1})); });
  expect_panic({1, 0, {1}, "a"}, [&] { linalg::trmm(dirty, x); });
  expect_panic({0, 1, {0, 1}}, [&] { linalg::solve(reals({1 / huge}, {1, 1}), large.reshape({1, 2})); });
  expect_panic({0, 1, {0}}, [&] { linalg::gesvd(reals({1.5e308, 1.5e308}, {2, 1})); });
  EXPECT_NO_THROW(linalg::swap(missing, x));
}

TEST_P(Linalg, APanicLooksAtTheImaginaryPart) {
  const Array real = complex_numbers({1, huge}, {2, 1});
  const Array imaginary = complex_numbers({{0, 1}, {0, huge}}, {1, 2});
  const ModeScope scope(Mode::inf_panic);
  EXPECT_EQ(thrown_by<Panic>([&] { linalg::gemm(real, imaginary); }).value().index(), (Dims{1, 1}));
}

TEST_P(Linalg, AnOutMayOverlapAnyOperand) {
  struct Overlapping {
    const char* op;
    std::vector<int> ranks;
  };
  const std::vector<Overlapping> calls{
      {"linalg.axpy", {1, 1}}, {"linalg.scal", {1}},      {"linalg.gemv", {2, 1}}, {"linalg.symv", {2, 1}},
      {"linalg.trsv", {2, 1}}, {"linalg.ger", {1, 1, 2}}, {"linalg.symm", {2, 2}}, {"linalg.trmm", {2, 2}},
      {"linalg.gemm", {3, 3}}, {"linalg.potrs", {2, 2}},  {"linalg.getrf", {2}},   {"linalg.solve", {2, 2}},
      {"linalg.inverse", {2}}};
  Trial trial("overlap", DType::f64);
  for (const Overlapping& call : calls) {
    for (int round = 0; round < 12; ++round) {
      const Array drawn = trial.place_out(trial.draw({4, 4, 4}, {1, 3})).copy();
      std::vector<double> staged = drawn.to_vector<double>();
      const Array whole = round % 3 == 0 ? wrap(staged.data(), {4, 4, 4}) : drawn;
      const auto window = [&](int rank) {
        Array view = whole;
        for (int axis = 3; axis > rank; --axis)
          view = view.slice(0, {0, 1}).tad(0, axis == 3 ? Axes{1, 2} : Axes{1});
        for (int axis = 0; axis < rank; ++axis) {
          const auto start = trial.below(2);
          view = view.slice(axis, {start, start + 3});
        }
        return trial.coin() ? view : view.transpose();
      };
      std::vector<Array> operands;
      std::vector<Array> copies;
      copies.reserve(call.ranks.size());
      for (const int rank : call.ranks)
        copies.push_back(operands.emplace_back(window(rank)).to(default_device()).copy());
      // With one operand on the device, the op runs there and stages the rest.
      if (round % 3 == 0 && call.ranks.size() > 1) operands[0] = copies[0];
      const Tensor wanted = read(execute(call.op, copies).at(0));
      const Array out = window(call.ranks.back());
      trial.note = call.op;
      execute(call.op, operands, {{"out", out}});
      trial.expect(out, wanted, {.relative = 1e-9, .absolute = 1e-9});
    }
  }
}

TEST_P(Linalg, SwapAndRotWriteBothArraysWhereverTheyLie) {
  std::vector<double> host{1, 2};
  const Array wrapped = wrap(host.data(), {2});
  const Array rows = reals({3, 4, 5, 6});
  linalg::swap(rows.tad(0, {1}), wrapped);
  EXPECT_EQ(host, (std::vector<double>{3, 4}));
  linalg::swap(rows.tad(0, {0}), rows.tad(1, {0}));
  EXPECT_EQ(rows.to_vector<double>(), (std::vector<double>{2, 1, 6, 5}));
  const Array row = rows.tad(1, {1});
  const auto [x, y] = linalg::rot(row, wrapped, {.c = 0, .s = 1, .out_x = row, .out_y = wrapped});
  EXPECT_EQ(host, (std::vector<double>{-6, -5}));
  EXPECT_EQ(x.to_vector<double>(), (std::vector<double>{3, 4}));
  EXPECT_EQ(y.to_vector<double>(), host);
}

TEST_P(Linalg, SwapAndRotUpdateLongArraysInPlace) {
  constexpr int64_t rows = 3;
  constexpr int64_t columns = 7001;
  for (const Order order : {Order::c, Order::f}) {
    const Array x = arange(0, rows * columns, 1, {.dtype = DType::f64}).reshape({rows, columns}).copy(order);
    const Array y = x * 10;
    linalg::swap(x, y);
    linalg::rot(x, y, {.c = 2, .s = 3, .out_x = x, .out_y = y});
    const std::vector<double> first = x.to_vector<double>();
    const std::vector<double> second = y.to_vector<double>();
    for (int64_t i = 0; i < rows * columns; ++i)
      ASSERT_EQ(std::pair(first[i], second[i]), std::pair(23.0 * i, -28.0 * i));
  }
}

TEST_P(Linalg, EachFactorHasItsOperandsOrder) {
  for (const Order order : {Order::c, Order::f}) {
    for (const Dims& shape : {Dims{2, 3}, Dims{3, 2}, Dims{3, 3}}) {
      const Array a = eye(3).slice(0, {.stop = shape[0]}).slice(1, {.stop = shape[1]}).copy(order);
      const auto [u, s, vt] = linalg::gesvd(a);
      const auto [q, r] = linalg::geqrf(a);
      for (const Array& factor :
           {u, vt, q, r, linalg::getrf(a).lu, linalg::syev(eye(3, {.order = order})).vectors})
        EXPECT_EQ(std::pair(factor.order(), factor.ews()), std::pair(order, int64_t{1}));
    }
  }
}

TEST_P(Linalg, TheProfileHasEachRoutinesNameSizesAndCopies) {
  const Array c = eye(3, {.dtype = DType::c64});
  const Array f = eye(3, {.dtype = DType::c64, .order = Order::f});
  const Array tall = filled({5, 3}, DType::f64);
  const Array x = filled({3}, DType::c64);
  const Array batch = filled({4, 2, 2}, DType::f16);
  const Array y = filled({9}, DType::f32);
  const linalg::SparseVector sparse{array<int64_t>({2, 7}), filled({2}, DType::f32), 9};
  struct Row {
    std::function<void()> action;
    std::string routine;
    std::string sizes;
    int64_t copied_bytes;
  };
  const std::vector<Row> rows{
      {[&] { linalg::dotc(x, x); }, "cdotc", R"("n":3)", 0},
      {[&] { linalg::nrm2(c); }, "scnrm2", R"("n":9)", 0},
      {[&] { linalg::iamin(x); }, "icamin", R"("n":3)", 0},
      {[&] { linalg::rot(tall, tall); }, "drot", R"("n":15)", 0},
      {[&] { linalg::gemv(tall, filled({3}, DType::f64)); }, "dgemv", R"("m":5,"n":3)", 0},
      {[&] { linalg::gemv(f, x, {.trans = true, .conjugate = true}); }, "cgemv", R"("m":3,"n":3)", 0},
      {[&] { linalg::gemv(c, x, {.trans = true, .conjugate = true}); }, "cgemv", R"("m":3,"n":3)", 72},
      {[&] { linalg::gerc(x, x, c, {.out = c.copy()}); }, "cgerc", R"("m":3,"n":3)", 0},
      {[&] {
         linalg::gemm(batch, batch.permute({0, 2, 1}));
       },
       "hgemm_batch", R"("m":2,"n":2,"k":2,"items":4)", 0},
      {[&] { linalg::gemm(c.transpose(), c, {.conjugate_a = true}); }, "cgemm", R"("m":3,"n":3,"k":3)", 0},
      {[&] { linalg::symm(f, c); }, "csymm", R"("m":3,"n":3)", 0},
      {[&] { linalg::syr2k(c, f); }, "csyr2k", R"("n":3,"k":3)", 72},
      {[&] { linalg::herk(c, {.trans = true}); }, "cherk", R"("n":3,"k":3)", 0},
      {[&] { linalg::potrs(c, c); }, "cpotrs", R"("m":3,"n":3)", 0},
      {[&] { linalg::getrf(f); }, "cgetrf", R"("m":3,"n":3)", 0},
      {[&] { linalg::getrf(c); }, "cgetrf", R"("m":3,"n":3)", 144},
      {[&] { linalg::solve(f, x); }, "cgesv", R"("m":3,"n":1)", 0},
      {[&] { linalg::gesvd(c); }, "cgesvd", R"("m":3,"n":3)", 0},
      {[&] { linalg::dot(sparse, y); }, "sdoti", R"("n":2)", 0},
      {[&] { linalg::axpy(sparse, y); }, "saxpyi", R"("n":2)", 0},
      {[&] { linalg::iamax(sparse); }, "isamax", R"("n":2)", 0},
      {[&] { linalg::scal(sparse); }, "sscal", R"("n":2)", 0},
      {[&] { linalg::heev(f); }, "cheev", R"("n":3)", 0},
      {[&] { thrown_by<LinalgError>([&] { linalg::inverse(f * 0); }); }, "cgesv", R"("m":3,"n":3)", 72},
  };
  for (const Row& row : rows) {
    profiler::reset();
    {
      const ModeScope scope(Mode::all);
      row.action();
    }
    const std::string report = compact_report();
    const std::size_t begin = report.find(R"("blas":[)");
    const std::string table = report.substr(begin, report.find(']', begin) - begin);
    EXPECT_TRUE(says(table, R"({"routine":")" + row.routine + "\"," + row.sizes + R"(,"orders")"));
    EXPECT_TRUE(says(table, R"("copied_bytes":)" + std::to_string(row.copied_bytes) + ","));
  }
}

}  // namespace
}  // namespace opx::test::matrices
