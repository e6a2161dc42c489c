#include <cmath>
#include <functional>
#include <thread>

#include "support/checks.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

OPX_SUITE_ON_EACH_DEVICE(Fuse);

Array noise(Random& random, const opx::Dims& shape, DType dtype = DType::f32) {
  std::int64_t size = 1;
  for (const std::int64_t extent : shape) size *= extent;
  Values values(size);
  for (double& value : values) value = 3 * random.real();
  return opx::array(values).astype(dtype).reshape(shape);
}

/// Draws an array of that shape, or of one that broadcasts to it. It may be transposed, stepped or reversed.
Array any_view(Random& random, opx::Dims shape, bool may_broadcast, DType dtype = DType::f32) {
  for (std::int64_t& extent : shape) extent = may_broadcast && random.between(0, 3) == 0 ? 1 : extent;
  const std::int64_t axis = random.between(0, std::ssize(shape) - 1);
  const auto step = random.pick<std::int64_t>({1, 1, 1, 2, -1});
  shape[axis] *= std::abs(step);
  return noise(random, shape, dtype)
      .copy(random.coin() ? opx::Order::c : opx::Order::f)
      .slice(axis, {.step = step});
}

opx::Dims any_shape(Random& random) {
  opx::Dims shape;
  const std::int64_t rank = random.between(1, 3);
  for (std::int64_t i = 0; i < rank; ++i)
    shape.push_back(rank == 3 ? random.pick({2, 3, 40}) : random.pick({1, 3, 37, rank == 1 ? 5000 : 130}));
  return shape;
}

void expect_same(const Array& fused, const Array& unfused) {
  ASSERT_EQ(fused.dtype(), unfused.dtype());
  ASSERT_EQ(fused.shape(), unfused.shape());
  EXPECT_EQ(fused.strides(), unfused.strides());
  EXPECT_TRUE(values_of(fused) == values_of(unfused));
}

TEST_P(Fuse, GivesTheFormulasValuesAndCallsTheFunctionOnceEachTime) {
  int traces = 0;
  const auto f = opx::fuse([&](const auto& x, const auto& y) {
    ++traces;
    return opx::tanh(x * y + 1.0);
  });
  const Array y = opx::array<float>({0.5, -1});
  EXPECT_THAT(values_of(f(opx::array<float>({1, 2, 3, 4}, {2, 2}), y)),
              testing::Pointwise(testing::DoubleNear(1e-6),
                                 {std::tanh(1.5), std::tanh(-1.0), std::tanh(2.5), std::tanh(-3.0)}));
  EXPECT_EQ(f(y, y).shape(), y.shape());
  EXPECT_EQ(f(opx::zeros({0, 2}), y).shape(), (opx::Dims{0, 2}));
  EXPECT_NEAR(f(opx::full({}, 2), opx::full({}, -1)).item<double>(), std::tanh(-1.0), 1e-6);
  EXPECT_EQ(traces, 4);
  EXPECT_EQ(f(y.astype(DType::f64), y.astype(DType::f64)).dtype(), DType::f64);
  EXPECT_EQ(traces, 5);
}

TEST_P(Fuse, EqualsTheUnfusedOpsInAnyLayout) {
  const auto chain = [](const Array& x, const Array& y, const Array& w) {
    const Array scaled = x * y + 0.3;
    return opx::where(scaled > w, opx::exp(scaled), opx::axpy(w, scaled, {.alpha = 0.7})) - x;
  };
  const auto f = opx::fuse(chain);
  for_all("a chain", 60, [&](Random& random) {
    const opx::Dims shape = any_shape(random);
    const DType dtype = random.pick({DType::f32, DType::f16});
    const Array x = any_view(random, shape, false, dtype);
    const Array y = any_view(random, shape, true, dtype);
    const Array w = any_view(random, shape, true, dtype);
    expect_same(f(x, y, w), chain(x, y, w));
    const Array out = any_view(random, shape, false, dtype);
    f(x, y, w, {.out = out});
    ASSERT_TRUE(values_of(out) == values_of(chain(x, y, w))) << out.shape() << out.strides();
  });
}

TEST_P(Fuse, RoundsEachOfTwoStepsOfArithmetic) {
  using Step = Array (*)(const Array&, const Array&);
  const std::vector<Step> steps{[](const Array& a, const Array& b) { return a + b; },
                                [](const Array& a, const Array& b) { return a - b; },
                                [](const Array& a, const Array& b) { return b - a; },
                                [](const Array& a, const Array& b) { return a * b; },
                                [](const Array& a, const Array& b) { return a / b; },
                                [](const Array& a, const Array& b) { return b / a; }};
  Random random(4);
  for (const DType dtype : {DType::f32, DType::f64}) {
    if (on_gpu() && dtype == DType::f64) continue;  // Each chain is a kernel to compile.
    // Some tiles lie within a row, and some don't.
    const Array x = noise(random, {3, 1301}, dtype);
    const Array column = noise(random, {3, 1}, dtype);
    const Array row = noise(random, {1301}, dtype);
    for (const Step inner : steps) {
      for (const Step outer : on_gpu() ? std::vector{steps[0]} : steps) {
        const auto chain = [=](const Array& a, const Array& b, const Array& c) {
          return outer(inner(a, b), c);
        };
        expect_same(opx::fuse(chain)(x, column, row), chain(x, column, row));
      }
    }
    const auto shares = [](const Array& a, const Array& b) {
      const Array product = a * b;
      return (product + a) * (b - product) - (a + b).astype(DType::f16).astype(a.dtype());
    };
    expect_same(opx::fuse(shares)(x, column), shares(x, column));
  }
}

TEST_P(Fuse, PanicsAtTheFirstOfTwoStepsOfArithmetic) {
  const Array x = opx::ones({3000});
  x.slice(0, {1700, 1701}).assign(1e30);
  opx::set_mode(opx::Mode::inf_panic);
  const auto hides = opx::fuse([](const Array& a) { return 1 / (a * a); });
  EXPECT_EQ(panic_of([&] { return values_of(hides(x)); }).op(), "multiply");
  const auto makes_nan = opx::fuse([](const Array& a) { return (a * a) * 0; });
  EXPECT_EQ(panic_of([&] { return values_of(makes_nan(x)); }).index(), opx::Dims{1700});
}

TEST_P(Fuse, EqualsTheUnfusedReductionBitForBit) {
  const std::vector<std::function<Array(const Array&, const opx::Axes&)>> reductions{
      [](const Array& x, const opx::Axes& axes) { return opx::sum(x, {.axes = axes}); },
      [](const Array& x, const opx::Axes& axes) {
        return opx::var(x, {.axes = axes, .keep_dims = true, .ddof = 0});
      },
      [](const Array& x, const opx::Axes& axes) { return opx::argmax(x, {.axes = axes}); },
      [](const Array& x, const opx::Axes& axes) { return opx::any(x > 8, {.axes = axes}); }};
  opx::set_mode(opx::Mode::operations);
  for_all("a reduction", 120, [&](Random& random) {
    const std::int64_t kind = random.below(std::ssize(reductions));
    const opx::Dims shape = any_shape(random);
    opx::Dims axes;
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (random.coin()) axes.push_back(axis);
    }
    const auto chain = [&](const Array& x, const Array& y) { return reductions[kind](x * y + x, axes); };
    const Array x = any_view(random, shape, false);
    const Array y = any_view(random, shape, true);
    SCOPED_TRACE(testing::Message() << "reduction " << kind << " of " << shape << " over " << axes);
    expect_same(opx::fuse(chain)(x, y), chain(x, y));
  });
  // Some layouts run unfused.
  EXPECT_GE(calls_of(profile(), "fused"), 80);
}

TEST_P(Fuse, GivesTheOrderOfTheLastStepAlone) {
  Random random(5);
  const Array x = noise(random, {1, 30, 40}).copy(opx::Order::f);
  const Array y = noise(random, {30, 40});
  const auto chain = [](const Array& a, const Array& b) { return a * opx::exp(b); };
  expect_same(opx::fuse(chain)(x, y), chain(x, y));
}

TEST_P(Fuse, ReducesPointsAgainstOneRow) {
  Random random(6);
  const auto chain = [](const Array& a, const Array& b) { return opx::sum(a * b, {.axes = {1}}); };
  const auto f = opx::fuse(chain);
  for (const opx::Dims& shape :
       {opx::Dims{5003, 3}, opx::Dims{70, 7}, opx::Dims{9, 511}, opx::Dims{600, 3, 3}}) {
    const Array x = noise(random, shape);
    const Array row = noise(random, {shape[-1]});
    expect_same(f(x, row), chain(x, row));
  }
}

TEST_P(Fuse, KeepsAnArrayThatItMakesPastAWorkspacesCycle) {
  const auto f = opx::fuse([](const Array& a) { return a * opx::array<float>({2, 3}); });
  const opx::Workspace workspace;
  for (int cycle = 0; cycle < 2; ++cycle) {
    const opx::WorkspaceScope scope(workspace);
    EXPECT_EQ(values_of(f(opx::ones({2}))), (Values{2, 3}));
  }
}

TEST_P(Fuse, SharesALargePassAmongThreads) {
  Random random(3);
  const Array x = noise(random, {700, 301});
  const Array y = noise(random, {301, 700}).transpose();
  const auto map = [](const Array& a, const Array& b) { return opx::abs(a - b); };
  const auto total = [&](const Array& a, const Array& b) { return opx::sum(map(a, b)); };
  const int before = opx::threads();
  opx::set_threads(3);
  expect_same(opx::fuse(map)(x, y), map(x, y));
  expect_same(opx::fuse(total)(x, y), total(x, y));
  opx::set_threads(before);
}

TEST_P(Fuse, TakesIntegersMasksCastsAndComplexNumbers) {
  const auto integers = opx::fuse([](const Array& x, const Array& mask) {
    return opx::where(opx::bitwise_not(mask), opx::bitwise_not(x * 100 / 3), 7).astype(DType::f64);
  });
  const Array bytes = opx::array<std::int8_t>({1, 2, -1, 5});
  EXPECT_EQ(values_of(integers(bytes, bytes > 4)), (Values{-34, 17, 32, 7}));
  EXPECT_EQ(values_of(opx::fuse([](const Array& x) { return opx::where(x > 1, 2, 3); })(bytes)),
            (Values{3, 2, 3, 2}));
  EXPECT_EQ(values_of(opx::fuse([](const Array& x) { return x; })(bytes)), (Values{1, 2, -1, 5}));
  EXPECT_EQ(values_of(opx::fuse([](const Array& x) { return opx::isfinite(x); })(bytes)), Values(4, 1));
  const Array z = opx::array<std::complex<float>>({{1, 2}, {0, 1}});
  EXPECT_EQ(values_of(opx::fuse([](const Array& x) { return opx::imag(x * x); })(z)), (Values{4, 0}));
  EXPECT_EQ(opx::fuse([](const Array& x) { return opx::sum(x * x); })(z).item<std::complex<float>>(),
            std::complex<float>(-4, 4));
}

TEST_P(Fuse, ReadsCapturedArraysAtEachCallAndInlinesOtherFusedFunctions) {
  const Array weight = opx::full({2}, 1);
  const auto inner = opx::fuse([&](const Array& x) { return x * (weight + 1); });
  const auto outer = opx::fuse([&](const Array& a, const Array& b, const Array& c, const Array& d,
                                   const Array& e) { return inner(a + b + c + d + e); });
  const Array x = opx::array<float>({1, 2, 3, 4}, {2, 2});
  EXPECT_EQ(values_of(outer(x, x, x, x, x.transpose())), (Values{10, 22, 28, 40}));
  weight.assign(2);
  EXPECT_EQ(values_of(outer(x, x, x, x, x)), (Values{15, 30, 45, 60}));
}

TEST_P(Fuse, WritesAnOutThatOverlapsAnOperandAsIfThatWereCopied) {
  const auto f = opx::fuse([](const Array& x, const Array& y) { return x * 10 + y; });
  for (const opx::Mode mode : {opx::Mode::disabled, opx::Mode::any_panic}) {
    const opx::ModeScope scope(mode);
    const Array x = opx::arange(0, 3000, 1);
    f(x, x.slice(0, {.step = -1}), {.out = x});
    Values wanted(3000);
    for (int i = 0; i < 3000; ++i) wanted[i] = 10 * i + 2999 - i;
    EXPECT_EQ(values_of(x), wanted);
  }
}

TEST_P(Fuse, IsOneOpWithNoTemporary) {
  const auto f = opx::fuse([](const Array& x, const Array& y) { return opx::sqrt(x * x + y * y); });
  const Array x = opx::full({1 << 16}, 3);
  const Array out = opx::full({1 << 16}, 4);
  opx::set_mode(opx::Mode::all);
  const opx::Site site = opx::Site::here();
  f(x, out, {.out = out}, site);
  EXPECT_EQ(out.at<double>({-1}), 5);
  EXPECT_EQ(calls_of(profile(), "multiply"), 0);
  expect_row(profile().at("sites"), {{"op", "fused"}, {"line", site.line}, {"calls", 1}});
  for (const auto& memory : profile().at("memory")) EXPECT_EQ(memory.at("allocations"), 0);
}

TEST_P(Fuse, PanicsAtTheInnerOpThoughALaterOneHidesItsInf) {
  const opx::Site inner = opx::Site::here();
  const auto f = opx::fuse([&](const Array& x) { return opx::tanh(opx::exp(x * 2, {}, inner)); });
  for (const DType dtype : {DType::f32, DType::f16}) {
    const Array x = opx::zeros({3000}, {.dtype = dtype});
    x.slice(0, {2500, 2501}).assign(dtype == DType::f32 ? 50 : 6);
    const opx::ModeScope scope(opx::Mode::inf_panic);
    const opx::Panic panic = panic_of([&] { return values_of(f(x, {.out = x})); });
    EXPECT_EQ(panic.op(), "exp");
    EXPECT_EQ(panic.where().line, inner.line);
    EXPECT_EQ(panic.index(), opx::Dims{2500});
    EXPECT_EQ(x.at<double>({2500}), 1);
    const opx::ModeScope only_nan(opx::Mode::nan_panic);
    EXPECT_EQ(f(opx::full({3}, 50, {.dtype = dtype})).at<double>({0}), 1);
  }
}

TEST_P(Fuse, PanicsAtTheClosingReductionAndUnderAResultOfIntegers) {
  const Array x = opx::full({100}, 1e37);
  opx::set_mode(opx::Mode::any_panic);
  const auto total = opx::fuse([](const Array& a) { return opx::sum(a * 2); });
  EXPECT_EQ(panic_of([&] { return values_of(total(x)); }).op(), "sum");
  const auto position = opx::fuse([](const Array& a) { return opx::argmax(opx::log(-a)); });
  EXPECT_EQ(panic_of([&] { return values_of(position(x)); }).op(), "log");
}

TEST_P(Fuse, RefusesWhatItCannotRunAndNamesTheLine) {
  const Array x = opx::ones({2, 3});
  const auto run = [&](const auto& function) { return opx::fuse(function)(x); };
  using A = const Array&;
  EXPECT_REFUSED(opx::ConfigError, run([](A a) { return opx::softmax(a); }), "softmax can't be fused");
  EXPECT_REFUSED(opx::ConfigError, run([](A a) { return a += 1; }), "in place");
  EXPECT_REFUSED(opx::ScopeError, run([](A a) { return a.reshape({6}); }), "placeholder");
  EXPECT_REFUSED(opx::DTypeError, run([](A a) { return a + (a > 0); }), "doesn't promote");
  EXPECT_REFUSED(opx::ShapeError, run([](A a) { return opx::sum(a + 1, {.axes = {2}}); }), "sum");
  const Array other = opx::ones({4});
  EXPECT_REFUSED(opx::ShapeError, run([&](A a) { return a * 2 + other; }), "add", "don't broadcast");
  EXPECT_THROW(run([](A a) { return a / a.size(); }), opx::ScopeError);

  Array escaped;
  run([&](A a) { return escaped = a + 1; });
  EXPECT_REFUSED(opx::ScopeError, escaped + 1, "placeholder");
  EXPECT_EQ(values_of(x + 1), Values(6, 2));
}

TEST_P(Fuse, WritesNothingIfAnIntegerDivisorIsZero) {
  const Array x = opx::array<int>({4, 1, 3});
  const Array out = opx::array<int>({7, 7, 7});
  EXPECT_REFUSED(opx::ArithmeticError, opx::fuse([](const auto& a) { return a / (a - 1); })(x, {.out = out}),
                 "zero");
  EXPECT_EQ(values_of(out), Values(3, 7));
}

TEST(FusedFunction, ServesSeveralThreadsAtOnce) {
  const auto f = opx::fuse([](const Array& x) { return opx::sum(x * x + 1); });
  Values totals(4);
  std::vector<std::jthread> threads;
  threads.reserve(totals.size());
  for (int i = 0; i < 4; ++i)
    threads.emplace_back([&, i] { totals[i] = f(opx::full({10}, i)).item<double>(); });
  threads.clear();
  EXPECT_EQ(totals, (Values{10, 20, 50, 100}));
}

}  // namespace
}  // namespace opx_test
