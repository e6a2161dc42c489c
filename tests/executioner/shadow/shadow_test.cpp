// These tests cover the mode `shadow`: what it finds, what it must not find, and what it must leave alone.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <numbers>
#include <set>
#include <thread>
#include <utility>

#include "support/gpu.hpp"
#include "support/profile.hpp"

namespace opx_test::shadow_tests {
namespace {

using opx::Array, opx::DType, opx::Mode;
using testing::HasSubstr;
using testing::Not;

class Shadow : public testing::Test {
 protected:
  void SetUp() override {
    opx::profiler::reset();
    opx::set_seed(1);
    opx::set_mode(Mode::shadow);
  }
  void TearDown() override {
    opx::set_mode(Mode::disabled);
    opx::profiler::reset();
  }
};

Json list_of(const char* key) { return profile().value(key, Json::array()); }

/// Returns "op: cause" for each site that is to blame for a result, the greatest loss first.
std::vector<std::string> culprits() {
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const Json& row : list_of("shadow")) {
    if (row.contains("result"))
      ranked.emplace(row.at("lost"), row.at("op").get<std::string>() + ": " + row.value("cause", ""));
  }
  std::vector<std::string> found;
  for (const auto& [lost, text] : ranked) found.push_back(text);
  return found;
}

Json only_row(const char* list, const Json& pattern) {
  const Json rows = rows_like(list_of(list), pattern);
  EXPECT_EQ(rows.size(), 1) << pattern << " in " << list_of(list).dump(1);
  return rows.at(0);
}

using Names = std::vector<std::string>;

Array pressures() { return opx::normal({4096}, {.loc = 1013, .scale = 0.53}); }

/// Returns f32 values that are 0.125, while their twins are 0.1.
Array cancelled(const opx::Dims& shape = {8}) { return (opx::full(shape, 1 << 20) + 0.1) - (1 << 20); }
const double cancelled_digits = -std::log10(0.25);

TEST_F(Shadow, BlamesTheSubtractionOfAOnePassVarianceAndNotWhatInheritsItsError) {
  const Array x = pressures();
  const Array mean = opx::mean(x);
  const int line = __LINE__ + 1;
  const Array variance = opx::mean(x * x) - mean * mean;
  const Array deviation = opx::sqrt(variance);
  EXPECT_EQ(culprits(), Names{"subtract: cancellation"});

  const Array exact = opx::var(x.astype(DType::f64), {.ddof = 0});
  const Json row = only_row("shadow", {{"op", "subtract"}, {"line", line}});
  EXPECT_NEAR(row.at("digits"), -std::log10(std::abs(variance.item<double>() / exact.item<double>() - 1)),
              0.02);
  EXPECT_THAT(row.at("result").get<std::string>(), HasSubstr("sqrt at shadow_test.cpp"));
  const Json heir = only_row("shadow", {{"op", "sqrt"}, {"cause", "inherited"}, {"lost", 0}});
  EXPECT_EQ(heir.at("from"), "subtract at shadow_test.cpp:" + std::to_string(line));
}

TEST_F(Shadow, ShowsTheCancellationOfATwoPassVarianceButFindsNoFault) {
  const Array x = opx::normal({4096}) + 1e5;
  const Array variance = opx::mean(opx::square(x - opx::mean(x)));
  EXPECT_EQ(culprits(), Names{});
  EXPECT_LT(only_row("shadow", {{"op", "subtract"}, {"cause", "cancellation"}}).at("digits"), 3);
}

TEST_F(Shadow, FindsTheCancellationOfOneSmallColumnAmongLargeOnes) {
  const Array x =
      opx::normal({1024, 4}) * opx::array<float>({1e4, 1e4, 1e4, 0.7}) + opx::array<float>({0, 0, 0, 3e3});
  const Array mean = opx::mean(x, {.axes = {0}});
  const Array precision = opx::reciprocal(opx::abs(opx::mean(x * x, {.axes = {0}}) - mean * mean) + 1e-3);
  EXPECT_EQ(culprits(), Names{"subtract: cancellation"});
}

Array running_sum(DType dtype, int steps) {
  const Array step = opx::full({4}, 0.1).astype(DType::f16).astype(dtype);
  Array total = opx::zeros({4}, {.dtype = dtype});
  for (int i = 0; i < steps; ++i) total += step;
  return total.astype(DType::f16);
}

TEST_F(Shadow, AddsUpTheLossesOfARunningSum) {
  running_sum(DType::f16, 1000);
  EXPECT_EQ(culprits(), Names{"add: narrow sum"});
  opx::profiler::reset();
  EXPECT_EQ(running_sum(DType::f16, 5000).at<float>({0}), 256);
  EXPECT_EQ(culprits(), Names{"add: absorption"});
  EXPECT_EQ(only_row("shadow", {{"op", "add"}}).at("calls"), 5000);
  opx::profiler::reset();
  running_sum(DType::f32, 5000);
  EXPECT_EQ(culprits(), Names{});
}

TEST_F(Shadow, AddsUpARunningSumAcrossRegions) {
  Array total = opx::full({}, 2048, {.dtype = DType::f16});
  for (int i = 0; i < 100; ++i) {
    const opx::profiler::Region region("step " + std::to_string(i));
    total = total + 0.9;
  }
  EXPECT_EQ(culprits(), Names{"add: absorption"});
}

TEST_F(Shadow, BlamesTheSquareThatOverflowsInAnRmsNorm) {
  const Array x = opx::normal({8, 64}, {.dtype = DType::f16});
  x[3][7].assign(300);
  const Array mended = opx::rms_norm(x);
  EXPECT_EQ(culprits(), Names{});
  const int line = __LINE__ + 1;
  const Array squares = x * x;
  const Array normal = x * opx::rsqrt(opx::mean(squares, {.axes = {-1}, .keep_dims = true}));
  EXPECT_EQ(culprits(), Names{"multiply: overflow"});
  only_row("shadow", {{"line", line}, {"value", "inf"}, {"twin", "90000"}, {"digits", 0}});
}

TEST_F(Shadow, TakesACastForALossOnlyOutsideTheRange) {
  const Array rounded = opx::uniform({64}).astype(DType::bf16);
  EXPECT_EQ(culprits(), Names{});
  const Array vanished = opx::full({4}, 1e-9).astype(DType::f16);
  EXPECT_EQ(culprits(), Names{"astype: underflow"});
  opx::profiler::reset();
  const Array overflowed = opx::full({4}, 100000, {.dtype = DType::i32}).astype(DType::f16);
  EXPECT_EQ(culprits(), Names{"astype: overflow"});
}

TEST_F(Shadow, FindsAnUnderflowHoweverSmallTheTwinBecomes) {
  opx::prod(opx::full({200}, 0.1));
  EXPECT_EQ(culprits(), Names{"prod: underflow"});
  opx::profiler::reset();
  Array likelihood = opx::ones({2});
  for (int i = 0; i < 120; ++i) likelihood = likelihood * 1e-3;
  EXPECT_EQ(culprits(), Names{"multiply: underflow"});
}

TEST_F(Shadow, NamesAnIllConditionedSolveAndAMagnifiedError) {
  const Array i = opx::arange(7).astype(DType::f32);
  const Array x = opx::linalg::solve(1 / (i.expand_dims(1) + i + 1), opx::ones({7}), {.rcond = 0});
  EXPECT_EQ(culprits(), Names{"linalg.solve: conditioning"});
  opx::profiler::reset();
  const Array wave = opx::sin(opx::uniform({64}) * 1e6);
  EXPECT_EQ(culprits(), Names{"sin: amplification"});
}

TEST_F(Shadow, AMaskThatOverflowsIsNoFault) {
  const Array scores = opx::normal({4, 16}, {.dtype = DType::f16});
  const Array weights = opx::softmax(opx::where(scores > -1, scores, scores - 1e9));
  EXPECT_EQ(culprits(), Names{});
}

TEST_F(Shadow, AMaskDoesNotHideTheErrorsOfTheOtherElements) {
  // The arrays are too long to be judged element by element.
  const Array keep = opx::arange(4099) < 1000;
  for (const double mask : {-1e4, -1e9, -3e38}) {
    const auto expect_found = [&](const Array& /*masked*/) {
      EXPECT_EQ(culprits(), Names{"subtract: cancellation"}) << mask;
      EXPECT_NEAR(only_row("shadow", {{"cause", "cancellation"}}).at("result_digits"), cancelled_digits,
                  0.01);
      opx::profiler::reset();
    };
    expect_found(opx::where(keep, cancelled({4099}), mask));
    expect_found((cancelled({4099}) + opx::where(keep, 0, mask)) * 0.5);
    const Array scores = opx::normal({4099}) / 3;
    opx::softmax(scores + opx::where(keep, 0, mask));
    EXPECT_EQ(culprits(), Names{}) << mask;
  }
  const Array sentinels = opx::where(keep, 1 << 20, 1e12);
  const Array shifted = (sentinels + 0.1) - (1 << 20);
  EXPECT_EQ(culprits(), Names{"subtract: cancellation"});
  EXPECT_EQ(only_row("shadow", {{"op", "subtract"}}).at("value"), "0.125");
}

TEST_F(Shadow, TheSmallElementsOfLargeDataAreNotTakenForMaskedOnes) {
  const Array sum = opx::normal({1 << 15}) * 1e9 + opx::normal({1 << 15}) * 1e9;
  EXPECT_GT(only_row("shadow", {{"op", "add"}}).at("digits"), 7);
}

/// Solves by conjugate gradients, and tests for convergence in the three usual ways.
Array solve_by_cg(const Array& a, const Array& b, int most_steps) {
  Array x = opx::zeros(b.shape());
  const Array r = b.copy();
  Array d = b.copy();
  Array rr = opx::dot(r, r);
  for (int step = 0; step < most_steps && (rr > 1e-10).item<bool>() && rr.item<double>() > 0; ++step) {
    const Array q = opx::linalg::gemv(a, d);
    const Array alpha = rr / opx::linalg::dot(d, q);
    const Array last = std::exchange(x, x + alpha * d);
    static_cast<void>(opx::norm2(x - last).item<double>());
    r -= alpha * q;
    const Array last_rr = std::exchange(rr, opx::dot(r, r));
    d = r + rr / last_rr * d;
  }
  return x;
}

/// Returns a symmetric matrix whose eigenvalues go from 1 to `condition`.
Array matrix_with_condition(double condition) {
  const opx::ModeScope as_if_loaded(Mode::disabled);
  const Array q = opx::linalg::geqrf(opx::normal({40, 40})).q;
  return opx::linalg::gemm(q * opx::exp(opx::arange(40).astype(DType::f32) * (std::log(condition) / 39)),
                           q.transpose());
}

TEST_F(Shadow, TheResidualOfASolverThatConvergesIsNoFault) {
  for (const double condition : {10, 300}) {
    opx::profiler::reset();
    const Array a = matrix_with_condition(condition);
    const Array b = opx::normal({40});
    const Array x = solve_by_cg(a, b, 500);
    static_cast<void>(x.to_vector<float>());
    EXPECT_LT(opx::norm2(b - opx::linalg::gemv(a, x)).item<double>(), 1e-3);
    EXPECT_THAT(opx::profiler::report().text(), Not(HasSubstr("Findings")));
    EXPECT_LT(rows_like(list_of("shadow"), {{"op", "subtract"}, {"cause", "convergence"}}).at(0).at("digits"),
              3.5);
  }
}

TEST_F(Shadow, ASolverWhoseSolutionIsWrongIsStillAFault) {
  const Array x = solve_by_cg(matrix_with_condition(1e7), opx::normal({40}), 1500);
  static_cast<void>(x.to_vector<float>());
  EXPECT_FALSE(rows_like(list_of("shadow"), {{"cause", "convergence"}}).empty());
  EXPECT_EQ(culprits().size(), 1);
  EXPECT_THAT(opx::profiler::report().text(200), HasSubstr("result  add at"));
}

TEST_F(Shadow, ResultsThatShrinkOnUnrelatedDataAreNoResidual) {
  for (const double deviation : {1e3, 1e2, 1e1, 0.5}) {
    const Array x = opx::normal({4096}, {.loc = 1013, .scale = deviation});
    const Array mean = opx::mean(x);
    static_cast<void>(opx::mean(x * x) - mean * mean);
  }
  EXPECT_EQ(culprits(), Names{"subtract: cancellation"});
}

TEST_F(Shadow, AShrinkingDifferenceThatIsScaledBackUpIsNoResidual) {
  // This is Archimedes' recurrence for pi, which gives 2.96 in f32.
  Array tangent = 1 / opx::sqrt(opx::full({1}, 3.0));
  for (int step = 0; step < 10; ++step) tangent = (opx::sqrt(tangent * tangent + 1) - 1) / tangent;
  EXPECT_GT(std::abs((tangent * (6 << 10)).item<double>() - std::numbers::pi), 0.01);
  EXPECT_EQ(culprits(), Names{"subtract: cancellation"});

  opx::profiler::reset();
  const Array x = opx::uniform({16}) + 1;
  Array h = opx::ones({16});
  for (int step = 0; step < 7; ++step) {
    h = h * 0.1;
    static_cast<void>((opx::exp(x + h) - opx::exp(x)) / h);
  }
  EXPECT_EQ(culprits(), Names{"subtract: cancellation"});
}

TEST_F(Shadow, AResidualThatIsSquaredOrMadeRelativeIsNoFault) {
  for (const double scale : {1e-6, 1e10}) {
    opx::profiler::reset();
    const Array b = (opx::uniform({16}) + 1) * scale;
    Array x = opx::zeros({16});
    Array last = b;
    for (int step = 0; step < 30; ++step) {
      const Array r = b - 3 * x;
      static_cast<void>(opx::norm2(r) / opx::norm2(std::exchange(last, r)));
      static_cast<void>((opx::sqrt(opx::sum(r * r)) / opx::norm2(b)).item<double>());
      x = x + r / 7;
    }
    static_cast<void>((opx::norm2(b - 3 * x) / opx::norm2(b)).item<double>());
    EXPECT_EQ(culprits(), Names{}) << scale;
    EXPECT_FALSE(rows_like(list_of("shadow"), {{"cause", "convergence"}}).empty()) << scale;
  }
}

TEST_F(Shadow, OneBadCallAmongManyIsFoundWhateverTheSizeAndTheOtherModes) {
  // The sizes are less than a tile, a few with a tail, and more than a thread's share.
  for (const Mode mode : {Mode::shadow, Mode::shadow | Mode::nan_panic}) {
    for (const std::int64_t size : {7, 2051, 140003}) {
      opx::set_mode(mode);
      opx::profiler::reset();
      const int calls = size < 10000 ? 300 : 3;
      for (int call = 0; call < calls; ++call) {
        const Array offsets = opx::zeros({size});
        if (call == calls - 2) offsets[size - 1].assign(1 << 20);
        static_cast<void>((offsets + 0.1) - offsets);
      }
      const Json row = only_row("shadow", {{"op", "subtract"}, {"calls", calls}, {"value", "0.125"}});
      if (size > 1024) {
        EXPECT_NEAR(row.at("result_digits"), cancelled_digits + std::log10(size) / 2, 0.01);
      }
      EXPECT_EQ(culprits(), Names{"subtract: cancellation"});
    }
  }
}

TEST_F(Shadow, ALossThatALaterOpHidesCountsIfTheProgramReadsIt) {
  const Array small = cancelled();
  const Array sum = small + 1e6;
  EXPECT_EQ(culprits(), Names{});
  EXPECT_EQ(small.to_vector<float>()[0], 0.125);
  EXPECT_EQ(culprits(), Names{"subtract: cancellation"});
}

/// Returns the correct digits of an array, as a copy of it shows them.
double digits_in(const Array& x) {
  opx::profiler::reset();
  static_cast<void>(x * 1);
  return only_row("shadow", {{"op", "multiply"}}).at("digits");
}

TEST_F(Shadow, TwinsFollowViewsAndOpsThatOverlap) {
  const Array grid = opx::ones({4, 8});
  grid[1].assign(cancelled());
  EXPECT_NEAR(digits_in(grid[1].flip({0})), cancelled_digits, 0.01);
  EXPECT_GT(digits_in(grid[2]), 7);
  // Each row gets the one before it, as it was.
  opx::multiply(grid.slice(0, {.stop = 3}), 2, {.out = grid.slice(0, {.start = 1})});
  EXPECT_GT(digits_in(grid[1]), 7);
  EXPECT_NEAR(digits_in(grid.transpose().select(1, 2)), cancelled_digits, 0.01);
  EXPECT_NEAR(digits_in(grid), -std::log10(0.05 / std::sqrt(1 + 4 + 0.04 + 4)), 0.01);
  grid[2].assign(0.25);
  EXPECT_GT(digits_in(grid), 7);
}

TEST_F(Shadow, TwinsFollowOpsThatMoveOrAddToTheirResult) {
  const Array bad = cancelled({2, 2});
  const Array zero = opx::zeros({2, 2});
  const Array product = bad.copy();
  opx::linalg::gemm(zero, zero, {.beta = 2, .out = product});
  const Array scattered = opx::zeros({3, 2});
  opx::scatter_add(scattered, opx::array<std::int64_t>({2, 2}), bad, {.axis = 0});
  const Array replaced = opx::concatenate({bad, opx::full({1, 2}, 7.7)});
  opx::replace_where(replaced, opx::cond::equal(7.7), 0);
  for (const Array& moved :
       {product, scattered, replaced, opx::stack({zero, zero, zero, zero, bad}), opx::tear(bad, {1})[1],
        opx::top_k(bad, 1).values, bad.astype(DType::c64), opx::dropout(cancelled({64}), {.keep = 0.5})})
    EXPECT_NEAR(digits_in(moved), cancelled_digits, 0.01) << moved;
}

TEST_F(Shadow, AProductWithALargeMatrixHasTheTwinOfTheWholeProduct) {
  // These extents leave a tail at every vector width, and after every group of rows.
  // The vectors have 5.7 correct digits, which hides how accurately each instruction set adds up.
  const Array x = opx::normal({4, 251}) + 100 - 100, bias = opx::normal({303}) + 100 - 100;
  const Array weight = opx::normal({303, 251});
  for (const opx::Order order : {opx::Order::c, opx::Order::f}) {
    const Array stored = weight.copy(order);
    Array half;
    {
      const opx::ModeScope as_if_loaded(Mode::disabled);
      half = stored.astype(DType::bf16);
    }
    for (const Array& z : {opx::linear(x, stored, {.bias = bias, .activation = opx::Activation::gelu_tanh}),
                           opx::linear(x, half, {.activation = opx::Activation::swish}),
                           opx::linalg::gemm(x, stored.transpose()), opx::linalg::gemv(stored, x[0]),
                           opx::linalg::gemv(stored, bias, {.trans = true})}) {
      // An array with no twin would have all 7.22.
      EXPECT_THAT(digits_in(z), testing::AllOf(testing::Gt(5.2), testing::Lt(6.2)));
    }
  }
}

TEST_F(Shadow, AnArrayThatWasWrittenUnseenCountsAsExact) {
  const Array lent = cancelled();
  std::fill_n(lent.data<float>(), 4, 5.0F);
  EXPECT_GT(digits_in(lent), 7);
  lent += 1;
  EXPECT_GT(digits_in(lent), 7);

  std::vector<float> own(8);
  const Array wrapped = opx::wrap(own.data(), {8});
  wrapped.assign(cancelled());
  EXPECT_NEAR(digits_in(wrapped), cancelled_digits, 0.01);
  own.assign(8, 0.0F);
  EXPECT_GT(digits_in(wrapped), 7);

  const Array unobserved = cancelled();
  {
    const opx::ModeScope off(Mode::disabled);
    unobserved *= 3;
  }
  EXPECT_GT(digits_in(unobserved), 7);
  EXPECT_EQ(culprits(), Names{});
}

TEST_F(Shadow, ALargeArrayThatWasWrittenUnseenCountsAsExact) {
  // Its twin has only a checksum of it, whose last word is incomplete.
  const auto large = [] { return cancelled({5001}) * (1 + opx::arange(5001).astype(DType::f32)); };
  const std::vector<void (*)(float*)> writes{[](float* x) { x[0] = 5; }, [](float* x) { x[5000] = 5; },
                                             [](float* x) { std::swap(x[1], x[2]); },
                                             [](float* x) { std::swap(x[1], x[4002]); }};
  for (const auto write : writes) {
    for (const std::int64_t stop : {5001, 100}) {
      const Array x = large();
      write(x.data<float>());
      EXPECT_GT(digits_in(x.slice(0, {.stop = stop})), 7);
    }
  }
  EXPECT_NEAR(digits_in(large().flip({0})), cancelled_digits, 0.01);
  EXPECT_NEAR(digits_in(large().slice(0, {.stop = 100})), cancelled_digits, 0.01);
  const Array x = large();
  x.slice(0, {.stop = 100}).assign(-1e9);
  EXPECT_NEAR(digits_in(x), cancelled_digits, 0.01);
}

TEST_F(Shadow, ASmallResultDoesNotInheritTheTwinOfAnArrayThatHasGone) {
  const Array eighth = opx::full({8}, 0.125);
  const auto unobserved = [&] {
    const opx::ModeScope off(Mode::disabled);
    return eighth * 1;
  };
  unobserved().assign(cancelled());
  EXPECT_GT(digits_in(unobserved()), 7);
}

TEST_F(Shadow, AnOpThatIsCalledDirectlyHasTheTwinThatItHasByName) {
  const auto digits_under = [](Mode mode) {
    opx::set_mode(mode);
    opx::set_seed(2);
    const Array x = opx::normal({3, 3}) + 100 - 100;
    const Array exact = opx::normal({3, 3});
    const Array spd = opx::linalg::gemm(x, x.transpose()) + opx::eye(3);
    const Array in_place = x.copy();
    in_place *= in_place;
    std::vector<double> digits;
    for (const Array& z :
         {opx::linalg::gemm(exact.transpose(), x), opx::linalg::gemv(x, exact[1], {.trans = true}),
          opx::linalg::potrs(opx::linalg::potrf(spd), exact), opx::linalg::solve(spd, x),
          opx::linalg::inverse(spd), opx::sum(x, {.axes = {0}}), 1 - x, x * x[0][0], x * exact[0],
          x.transpose() / exact, opx::elu(x, {.alpha = 2}), in_place})
      digits.push_back(digits_in(z));
    return digits;
  };
  // Any other mode beside `shadow` rules out a direct call.
  const std::vector<double> direct = digits_under(Mode::shadow);
  EXPECT_THAT(direct, testing::Each(testing::AllOf(testing::Gt(3), testing::Lt(7))));
  EXPECT_THAT(direct,
              testing::Pointwise(testing::DoubleNear(0.02), digits_under(Mode::shadow | Mode::nan_panic)));
}

TEST_F(Shadow, TheRowsOfAWrappedArrayAllKeepTheirTwins) {
  std::vector<float> own(72);
  const Array grid = opx::wrap(own.data(), {9, 8});
  for (const int row : {4, 5, 3, 6, 7, 8, 0, 1, 2}) grid[row].assign(cancelled());
  EXPECT_NEAR(digits_in(grid), cancelled_digits, 0.01);
}

TEST_F(Shadow, AWorkspacesNextCycleDoesNotInheritATwin) {
  const opx::Workspace workspace;
  for (int cycle = 0; cycle < 3; ++cycle) {
    const opx::WorkspaceScope scope(workspace);
    EXPECT_GT(digits_in(opx::array(std::vector<float>(8, 0.125))), 7);
    EXPECT_NEAR(digits_in(cancelled()), cancelled_digits, 0.01);
  }
}

TEST_F(Shadow, NamesTheComparisonsAndArgmaxesThatTheTwinDecidesOtherwise) {
  const Array x = opx::concatenate({opx::full({1}, 0.11), cancelled({1}), opx::full({1}, 0.1)});
  EXPECT_EQ(opx::argmax(x).item<int>(), 1);
  static_cast<void>(x > 0.12);
  static_cast<void>(x == 0.11);
  opx::top_k(x, 1);
  const Json argmax =
      only_row("decisions", {{"op", "argmax"}, {"differing", 1}, {"value", "1"}, {"twin", "0"}});
  EXPECT_THAT(argmax.at("from").get<std::string>(), HasSubstr("subtract at"));
  only_row("decisions", {{"op", "greater"}, {"count", 3}, {"differing", 1}});
  only_row("decisions", {{"op", "equal"}, {"differing", 0}});
  only_row("decisions", {{"op", "top_k"}, {"differing", 1}});
  EXPECT_THAT(opx::profiler::report().text(200),
              HasSubstr("greater decides 1 of 3 cases otherwise than in f64"));
}

TEST_F(Shadow, SeesTheStepsOfAFusedFunctionWhichStillRunsFused) {
  opx::set_mode(Mode::shadow | Mode::operations);
  const auto cancel = opx::fuse([](const auto& x) { return (x + 0.1) - x; });
  const Array result = cancel(opx::full({64}, 1 << 20));
  EXPECT_EQ(culprits(), Names{"subtract: cancellation"});
  EXPECT_EQ(calls_of(profile(), "fused"), 1);
  EXPECT_EQ(calls_of(profile(), "subtract"), 0);
  EXPECT_NEAR(digits_in(result), cancelled_digits, 0.01);
}

TEST_F(Shadow, LeavesTheProfileTheRandomStreamAndTheProgramsCodeAlone) {
  int kernel_calls = 0;
  const opx::ScopedOp host({.name = "shadow.ones", .kernel = [&](const opx::HostCall& call) {
                              ++kernel_calls;
                              call.result().assign(1);
                            }});
  const auto run = [&](Mode mode) {
    opx::set_mode(mode);
    opx::profiler::reset();
    opx::set_seed(3);
    int events = 0;
    opx::profiler::add_listener([&](const opx::profiler::OpEvent& /*event*/) { ++events; });
    const Array x = host({opx::dropout(opx::normal({4, 4}) / 3, {.keep = 0.5})});
    const Array z = opx::linalg::gemm(x, opx::uniform({4, 4}));
    const Json report = profile();
    opx::profiler::reset();
    return std::tuple(z.to_vector<float>(), events, total(report.at("sites"), "calls"),
                      total(report.at("blas"), "calls"), total(report.at("memory"), "allocations"));
  };
  EXPECT_EQ(run(Mode::operations | Mode::shadow), run(Mode::operations));
  EXPECT_EQ(kernel_calls, 2);
}

TEST_F(Shadow, NeitherAddsNorHidesAnError) {
  opx::set_mode(Mode::shadow | Mode::any_panic);
  // Only the twin is negative, and only the twin's matrix isn't positive definite.
  EXPECT_NO_THROW(opx::sqrt(cancelled() - 0.11));
  EXPECT_NO_THROW(opx::linalg::potrf(cancelled({1, 1}) - 0.11));
  EXPECT_THROW(opx::sqrt(0.11 - cancelled()), opx::Panic);
  EXPECT_THROW(opx::linalg::potrf(0.11 - cancelled({1, 1})), opx::LinalgError);
  const Array x = cancelled();
  EXPECT_THROW(opx::put_along_axis(x, opx::array<std::int64_t>({99}), 1, {.axis = 0}), opx::Error);
  EXPECT_NEAR(digits_in(x), cancelled_digits, 0.01);
}

TEST_F(Shadow, ThreadsShareOperandsAndWritePartsOfOneArray) {
  const Array shared = cancelled();
  const Array grid = opx::zeros({4, 8});
  std::vector<std::thread> threads;
  for (const Array& row : grid.unstack()) {
    threads.emplace_back([&shared, row] {
      for (int i = 0; i < 50; ++i) row += shared * 2;
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(total(rows_like(list_of("shadow"), {{"op", "multiply"}}), "calls"), 200);
  EXPECT_NEAR(digits_in(grid), cancelled_digits, 0.01);
}

TEST_F(Shadow, AForkedChildKeepsTheTwinsAndStartsWithNoRows) {
  const Array x = cancelled();
  const pid_t child = fork();
  if (child == 0) _exit(list_of("shadow").empty() && digits_in(x) < 1 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Shadow, RowsGoByCallerAndMergeByTheWorst) {
  const auto shifted = [](const char* name, double by) {
    const opx::profiler::Region region(name);
    return (opx::full({4}, by) + 0.1) - by;
  };
  const Array fine = shifted("near", 0);
  const opx::profiler::Report first = opx::profiler::report();
  const Array bad = shifted("far", 1 << 20);
  const opx::profiler::Report merged = opx::profiler::Report::merge({first, opx::profiler::report()});
  const Json rows = rows_like(Json::parse(merged.json()).at("shadow"), {{"op", "subtract"}});
  expect_row(rows, {{"regions", {"near"}}, {"calls", 2}, {"lost", 0}});
  expect_row(rows, {{"regions", {"far"}}, {"calls", 1}, {"cause", "cancellation"}});
  const opx::profiler::Report stored = opx::profiler::Report::from_json(merged.json());
  for (const std::string& view : {stored.text(300), stored.summary(300), stored.html()}) {
    EXPECT_THAT(view, HasSubstr("digits by cancellation"));
    EXPECT_THAT(view, HasSubstr("far"));
    EXPECT_THAT(view, HasSubstr("0.125, where f64 gives 0.1"));
  }
  EXPECT_THAT(first.text(), testing::AllOf(Not(HasSubstr("Findings")), HasSubstr("No loss lasted")));
}

[[gnu::noinline]] void halve(const Array& x) { x *= 0.5; }

[[gnu::noinline]] void halve_below(std::size_t bytes, const Array& x) {
  *static_cast<volatile char*>(__builtin_alloca(bytes)) = 0;
  halve(x);
}

TEST_F(Shadow, CallersWhoseFramesLieAlikeHaveRowsOfTheirOwn) {
  const Array x = opx::ones({4});
  for (int round = 0; round < 3; ++round) {
    halve(x);
    for (int i = 0; i < 2; ++i) halve(x);
    for (std::size_t i = 0; i < 3; ++i) halve_below(64, x);
    for (std::size_t i = 1; i <= 4; ++i) halve_below(64 * i, x);
  }
  std::multiset<int> calls;
  for (const Json& row : list_of("shadow")) calls.insert(row.at("calls").get<int>());
  EXPECT_EQ(calls, (std::multiset{3, 6, 9, 12}));
}

TEST_F(Shadow, SaysThatAnF64ProgramHadNothingToCheck) {
  opx::sum(opx::ones({4}, {.dtype = DType::f64}));
  EXPECT_THAT(list_of("notes").dump(), HasSubstr("nothing to check"));
  cancelled();
  EXPECT_EQ(list_of("notes"), Json::array());
}

TEST_F(Shadow, SaysThatItSkipsOpsOnCuda) {
  need_gpu();
  if (test_is_stopped()) return;
  const Array x = opx::ones({4}).to(gpu);
  EXPECT_EQ((x + x).to_vector<float>(), std::vector<float>(4, 2));
  EXPECT_THAT(list_of("notes").dump(), HasSubstr("OPX_DEVICE=cpu"));
}

}  // namespace
}  // namespace opx_test::shadow_tests
