// A fused function may have reductions anywhere, and several results. The unfused ops are the reference.

#include <array>
#include <functional>
#include <tuple>

#include "support/checks.hpp"
#include "support/profile.hpp"
#include "support/targets.hpp"

namespace opx_test::fused_stages {
namespace {

using opx::test::bytes_of;
using opx::test::cpu_targets;
using opx::test::OnEachTarget;
using Pair = std::array<Array, 2>;
using Function = std::function<Pair(const Array& x, const Array& gain)>;

OPX_SUITE_ON_EACH_DEVICE(FusedStages);
OPX_SUITE_ON_EACH_CPU_TARGET(FusedRows);

Array drawn(const Dims& shape, std::uint64_t seed, DType dtype = DType::f32) {
  return opx::uniform(shape, {.low = -3, .high = 3, .generator = opx::Generator(seed), .dtype = DType::f64})
      .astype(dtype);
}

void expect_same(const Array& fused, const Array& unfused) {
  ASSERT_EQ(fused.dtype(), unfused.dtype());
  ASSERT_EQ(fused.shape(), unfused.shape());
  EXPECT_EQ(fused.strides(), unfused.strides());
  EXPECT_TRUE(bytes_of(fused) == bytes_of(unfused));
}

void expect_same(const Pair& fused, const Pair& unfused) {
  expect_same(fused[0], unfused[0]);
  expect_same(fused[1], unfused[1]);
}

/// Returns how many arrays a call allocates, and expects it to be one op.
template <class Call>
std::int64_t allocations_of(const Call& call) {
  const opx::ModeScope recorded(Mode::all | Mode::any_panic);
  opx::profiler::reset();
  call();
  const Json report = profile();
  EXPECT_EQ(calls_of(report, "fused"), 1);
  EXPECT_EQ(total(report.at("ops"), "calls"), 1);
  return total(report.at("memory"), "allocations");
}

Function norm_over(const opx::Axes& axes) {
  return [axes](const Array& x, const Array& gain) {
    const Array mean = opx::mean(x, {.axes = axes, .keep_dims = true});
    const Array scale = opx::rsqrt(opx::var(x, {.axes = axes, .keep_dims = true, .ddof = 0}) + 1e-2);
    return Pair{(x - mean) * scale * gain + 0.5, scale};
  };
}

Function softmax_over(const opx::Axes& axes) {
  return [axes](const Array& x, const Array& gain) {
    const Array scores = x * gain;
    const Array weights = opx::exp(scores - opx::max(scores, {.axes = axes, .keep_dims = true}));
    return Pair{opx::argmax(weights, {.axes = axes}),
                weights / opx::sum(weights, {.axes = axes, .keep_dims = true})};
  };
}

Function count_over(const opx::Axes& axes) {
  return [axes](const Array& x, const Array& gain) {
    const Array has_large = opx::any(x > 2.9, {.axes = axes, .keep_dims = true});
    const Array kept = opx::where(has_large, x, gain);
    return Pair{opx::norm2(kept, {.axes = axes}) + opx::sum(kept, {.axes = axes}),
                opx::count(kept, opx::cond::greater(0), {.axes = axes, .keep_dims = true}) * 2};
  };
}

TEST_P(FusedRows, HaveTheUnfusedBitsAndNeedNoTemporary) {
  opx::set_threads(3);
  int turn = 0;
  for (const Dims& shape : {Dims{5003, 3}, Dims{1100, 13}, Dims{5, 12}, Dims{3, 70, 100}, Dims{9, 1301},
                            Dims{1, 64}, Dims{14, 5000}}) {
    for (const auto over : {norm_over, softmax_over, count_over}) {
      const DType dtype = std::array{DType::f32, DType::f64, DType::f32, DType::bf16}[turn++ % 4];
      SCOPED_TRACE(testing::Message() << shape << " of " << dtype << " in turn " << turn);
      const Function function = over(shape.size() == 3 && turn % 2 == 0 ? opx::Axes{1, 2} : opx::Axes{-1});
      const auto fused = opx::fuse(function);
      const Array x = drawn(shape, turn, dtype);
      x[0].assign(0.1);  // The mean of equal values takes a reduction's slow path.
      const Array gain = drawn({shape[-1]}, 0, dtype);
      const Pair wanted = function(x, gain);
      expect_same(fused(x, gain), wanted);
      const Pair outs{opx::zeros_like(wanted[0]), opx::zeros_like(wanted[1])};
      EXPECT_EQ(allocations_of([&] { fused(x, gain, {.out = outs}); }), 0);
      expect_same(outs, wanted);
    }
  }
}

TEST_P(FusedRows, InterpretEachKindOfArithmeticAtAnyLength) {
  const Function function = [](const Array& x, const Array& y) {
    const Array shared = opx::sqrt(opx::abs(-(x * y)) + 1);
    const Array ratio = 2 / (3 - opx::square(y / (shared + x * x))) / 7;
    return Pair{(y - (ratio - 0.25) * 3) / shared - x, shared};
  };
  const auto fused = opx::fuse(function);
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const std::int64_t length : {1, 7, 16, 63, 128, 147, 1333}) {
      const Array x = drawn({length}, 1, dtype);
      for (const Array& y : {drawn({length}, 2, dtype), drawn({}, 3, dtype)})
        expect_same(fused(x, y), function(x, y));
    }
  }
}

TEST_P(FusedRows, SeeAnInfThatADivisionHidesAtAnyPosition) {
  const auto fused = opx::fuse([](const Array& x) { return 1 / (x * x) + x / (x * x); });
  constexpr std::int64_t length = 147;  // It ends in whole vectors and single elements at every width.
  for (const std::int64_t position : {0, 63, 127, 128, 143, 144, 146}) {
    const Array x = opx::ones({length});
    x[position].assign(1e30);
    const opx::ModeScope watched(Mode::inf_panic);
    EXPECT_EQ(panic_of([&] { fused(x); }).index(), Dims{position});
  }
}

TEST(FusedFunction, StreamsLargeResultsWithTheSameBits) {
  const Array x = drawn({1, 1024}, 1) + drawn({4100, 1}, 2);
  const Array gain = drawn({1024}, 3);
  const Function two = [](const Array& a, const Array& b) { return Pair{a * b + 1, opx::abs(a - b)}; };
  for (const Function& function : {norm_over({1}), two}) {
    const Pair fused = opx::fuse(function)(x, gain);
    const Pair wanted = function(x, gain);
    for (std::size_t i = 0; i < 2; ++i) EXPECT_TRUE(opx::all(opx::equal(fused[i], wanted[i])).item<bool>());
  }
}

TEST_P(FusedStages, HaveTheUnfusedBitsAlongAnyAxesInAnyLayout) {
  for_all("stages", by_device(90, 8), [](Random& random) {
    Dims shape;
    Dims axes;
    for (std::int64_t axis = 0, rank = random.between(1, 3); axis < rank; ++axis) {
      shape.push_back(random.pick({1, 3, 20, rank == 3 ? 20 : 90}));
      if (random.coin()) axes.push_back(axis);
    }
    const auto over = on_gpu() ? softmax_over : random.pick({norm_over, softmax_over, count_over});
    const Function function = over(axes);
    const Array x = drawn(shape, 1)
                        .copy(random.coin() ? Order::c : Order::f)
                        .slice(-1, {.step = random.pick({1, 1, -1})});
    const Array gain = drawn(random.coin() ? shape : Dims{shape[-1]}, 2);
    SCOPED_TRACE(testing::Message() << shape << x.strides() << " over " << axes);
    const auto fused = opx::fuse(function);
    const Pair wanted = function(x, gain);
    expect_same(fused(x, gain), wanted);
    const Pair outs{opx::zeros_like(wanted[0]).copy(Order::f), opx::zeros_like(wanted[1]).copy(Order::f)};
    fused(x, gain, {.out = outs});
    for (std::size_t i = 0; i < 2; ++i) EXPECT_TRUE(values_of(outs[i]) == values_of(wanted[i]));
  });
}

TEST_P(FusedStages, RunBeforeAndAfterAPassByRows) {
  // The square shape lets a sum without `keep_dims` broadcast down the columns.
  const auto function = [](const Array& x) {
    const Array centred = x - opx::mean(x, {.axes = {0}});
    const Array sums = opx::sum(centred, {.axes = {1}});
    const Array shifted = centred - opx::max(centred, {.axes = {1}, .keep_dims = true});
    return Pair{shifted * sums, opx::mean(sums)};
  };
  const Array x = drawn({70, 70}, 1);
  Pair fused;
  allocations_of([&] { fused = opx::fuse(function)(x); });
  expect_same(fused, function(x));
}

TEST_P(FusedStages, UpdateSeveralArraysInPlace) {
  const auto step = [](const Array& weight, const Array& momentum, const Array& gradient) {
    const Array next = momentum * 0.9 + gradient;
    return std::pair(next, weight - (next + momentum) * 0.1);
  };
  const auto fused = opx::fuse(step);
  const Array gradient = drawn({1500}, 1);
  for (const Mode mode : {Mode::all, Mode::any_panic}) {
    const Array weight = drawn({1500}, 2);
    const Array momentum = drawn({1500}, 3);
    const auto [next, moved] = step(weight, momentum, gradient);
    const opx::ModeScope scope(mode);
    opx::profiler::reset();
    expect_same(fused(weight, momentum, gradient, {.out = {momentum, weight}}), {next, moved});
    if (mode == Mode::all && !on_gpu()) {
      EXPECT_EQ(total(profile().at("memory"), "allocations"), 0);
    }
    expect_same({momentum, weight}, {next, moved});
  }
}

TEST_P(FusedStages, WriteOutsThatOverlapTheOperandsAsIfThoseWereCopied) {
  const Function function = [](const Array& x, const Array& gain) {
    const Array sums = opx::sum(x * gain, {.axes = {1}});
    return Pair{x - opx::max(x, {.axes = {1}, .keep_dims = true}), sums};
  };
  const auto fused = opx::fuse(function);
  for (const Mode mode : {Mode::disabled, Mode::any_panic}) {
    for (const bool transposes : {false, true}) {
      const Array x = drawn({90, 90}, 1);
      const Array gain = drawn({90}, 2);
      const Pair wanted = function(x, gain);
      const opx::ModeScope scope(mode);
      const Pair results = fused(x, gain, {.out = {transposes ? x.transpose() : x, gain}});
      for (std::size_t i = 0; i < 2; ++i) EXPECT_TRUE(values_of(results[i]) == values_of(wanted[i]));
      EXPECT_TRUE(values_of(gain) == values_of(wanted[1]));
    }
  }
}

TEST_P(FusedStages, ReduceAReversedOperandInPlaceToTheSameBitsInAnyMode) {
  const auto function = [](const Array& x) { return x * opx::sum(x); };
  const auto fused = opx::fuse(function);
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    for (const Mode mode : {Mode::disabled, Mode::any_panic}) {
      const Array x = drawn({100}, seed).flip({0});
      const Array wanted = function(x);
      const opx::ModeScope scope(mode);
      EXPECT_EQ(values_of(fused(x, {.out = x})), values_of(wanted));
    }
  }
}

TEST_P(FusedStages, GiveDistinctArraysAndRefuseABadOutBeforeWriting) {
  const auto fused = opx::fuse([](const Array& x) {
    const Array twice = x * 2;
    return std::tuple(twice, twice, x);
  });
  const Array x = opx::array<float>({1, 2});
  const Array out = opx::zeros({2});
  const Array wrong = opx::zeros({3});
  const Array wide = opx::zeros({2}, {.dtype = DType::f64});
  for (const Mode mode : {Mode::disabled, Mode::ranges}) {
    const opx::ModeScope scope(mode);
    const auto [first, second, third] = fused(x);
    first.assign(0);
    third.assign(0);
    EXPECT_EQ(values_of(second), (Values{2, 4}));
    EXPECT_EQ(values_of(x), (Values{1, 2}));
    EXPECT_REFUSED(opx::ShapeError, fused(x, {.out = {out, {}, wrong}}), "out is [3]");
    EXPECT_REFUSED(opx::DTypeError, fused(x, {.out = {out, wide, {}}}), "out is f64");
    EXPECT_REFUSED(opx::ShapeError, fused(x, {.out = {{}, out, wrong}}), "out is [3]");
    EXPECT_EQ(values_of(out), (Values{0, 0}));
  }
}

/// Describes the panic, or the values if there is none.
template <class Call>
std::string outcome_of(const Call& call) {
  try {
    const Pair results = call();
    return testing::PrintToString(std::pair(values_of(results[0]), values_of(results[1])));
  } catch (const opx::Panic& panic) {
    return testing::PrintToString(std::tuple("panic", std::string(panic.op()), panic.where().line,
                                             panic.nan_count(), panic.inf_count(), to_string(panic.index())));
  }
}

TEST_P(FusedStages, PanicExactlyWhenTheUnfusedOpsDo) {
  // Each of these hides the Inf of a reduction, or of a step that has one value for each row.
  const Function hides_sum = [](const Array& x, const Array& gain) {
    const Array share = 1 / opx::squared_norm(x, {.axes = {1}, .keep_dims = true});
    return Pair{gain * share, share};
  };
  const Function hides_step = [](const Array& x, const Array& gain) {
    const Array top = opx::tanh(opx::exp(opx::max(x, {.axes = {1}, .keep_dims = true})));
    return Pair{gain * top, top};
  };
  std::vector<Function> functions{softmax_over({1})};
  if (!on_gpu()) functions.insert(functions.end(), {hides_sum, hides_step, norm_over({1}), norm_over({0})});
  const Array gain = drawn({20}, 2);
  gain[19].assign(2);
  int panics = 0;
  for (const Function& function : functions) {
    const auto fused = opx::fuse(function);
    for (const double planted : {1.0, 100.0, 3e38, nan, -inf}) {
      const Array x = drawn({3, 20}, 1);
      x[2][19].assign(planted);
      for (const Mode mode : {Mode::nan_panic, Mode::inf_panic}) {
        const opx::ModeScope scope(mode);
        const std::string wanted = outcome_of([&] { return function(x, gain); });
        EXPECT_EQ(outcome_of([&] { return fused(x, gain); }), wanted) << planted;
        if (wanted.find("panic") != std::string::npos) ++panics;
      }
    }
  }
  EXPECT_GE(panics, 2 * std::ssize(functions));
}

TEST_P(FusedStages, FollowWhatChangesFromCallToCall) {
  std::int64_t axis = 0;
  std::int64_t ddof = 0;
  double alpha = 1;
  const auto function = [&](const Array& x) {
    return opx::axpy(x, opx::var(x, {.axes = {axis}, .keep_dims = true, .ddof = ddof}), {.alpha = alpha}) +
           alpha;
  };
  const auto fused = opx::fuse(function);
  const opx::Workspace workspace;
  for_all("calls", by_device(60, 10), [&](Random& random) {
    const std::int64_t changed = random.below(4);
    if (changed == 0) axis = 1 - axis;
    if (changed == 1) ddof = 1 - ddof;
    if (changed == 2) alpha += 0.5;
    const opx::WorkspaceScope scope(workspace);
    const Array x = drawn({random.between(4, 6), 5}, 1).copy(random.coin() ? Order::c : Order::f);
    // The mode `ranges` runs the steps one by one, from the same trace.
    const opx::ModeScope mode(random.coin() ? Mode::disabled : Mode::ranges);
    expect_same(fused(x), function(x));
  });
}

TEST(FusedFunction, KeepsNoCapturedArrayAndRefusesAnEarlierCallsPlaceholder) {
  auto owner = std::make_shared<float>(2);
  const std::weak_ptr<float> watcher = owner;
  Array weight = opx::wrap(owner.get(), {1}, {1}, owner);
  owner.reset();
  Array kept;
  const auto fused =
      opx::fuse([&](const Array& x) { return kept = kept.has_value() ? x * kept : x * weight; });
  EXPECT_EQ(values_of(fused(opx::ones({1}))), Values{2});
  weight = {};
  EXPECT_TRUE(watcher.expired());
  EXPECT_THAT(message_of<opx::ScopeError>([&] { fused(opx::ones({1})); }), HasSubstr("placeholder"));
}

}  // namespace
}  // namespace opx_test::fused_stages
