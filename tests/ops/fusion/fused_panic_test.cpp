// A fused function sees the present values, and panics exactly when its ops would alone.

#include <functional>

#include "support/checks.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

using Chain = std::function<Array(const Array&)>;

OPX_SUITE_ON_EACH_DEVICE(FusedPanic);
OPX_SUITE_ON_EACH_DEVICE(FusedCaptures);

/// Describes the panic's op, counts and index, or the values if there is no panic.
std::string outcome_of(const Chain& chain, const Array& x) {
  try {
    return testing::PrintToString(values_of(chain(x)));
  } catch (const opx::Panic& panic) {
    return testing::PrintToString(std::tuple("panic", std::string(panic.op()), panic.nan_count(),
                                             panic.inf_count(), to_string(panic.index())));
  }
}

struct Closing {
  std::string name;
  opx::Attributes attributes;
};

/// Returns every op that `fuse` takes as a closing reduction.
std::vector<Closing> closing_reductions() {
  std::vector<Closing> found;
  for (const opx::OpInfo& op : opx::ops()) {
    if (op.op_class == "linalg") continue;
    const auto has = [&](const char* option) { return std::ranges::count(op.options, option) > 0; };
    if (!has("keep_dims") || op.operands.size() != 1 || op.name == "logsumexp") continue;
    if (op.op_class == "along_axes") continue;
    opx::Attributes attributes;
    if (has("condition")) attributes["condition"] = opx::cond::greater(0);
    if (has("p")) attributes["p"] = 3;
    found.push_back({op.name, attributes});
  }
  return found;
}

TEST_P(FusedPanic, ComesExactlyWhenTheUnfusedOpsPanic) {
  // No body panics at 5, and the first element settles the reductions that can stop early.
  const std::vector<Chain> bodies{
      [](const Array& x) { return opx::log(x) > 1; }, [](const Array& x) { return opx::log(x) < 1; },
      [](const Array& x) { return opx::tanh(opx::exp(x)) * 1; },
      [](const Array& x) { return x.astype(DType::i32); }, [](const Array& x) { return x * 0.2; }};
  const std::vector<Closing> closings = closing_reductions();
  ASSERT_GE(closings.size(), 25);
  const int threads = opx::threads();
  Random random(14);
  int panics = 0;
  int passes = 0;
  for (std::size_t place = 0; place < closings.size(); ++place) {
    for (std::size_t body = 0; body < bodies.size(); ++body) {
      // Each chain is a kernel for the GPU to compile.
      if (on_gpu() && body != place % bodies.size()) continue;
      for (const int team : {1, 2}) {
        const opx::Dims shape = on_gpu()        ? opx::Dims{3, 700}
                                : random.coin() ? opx::Dims{2, 70000}
                                                : opx::Dims{1100, 128};
        Closing closing = closings[place];
        if (random.coin()) closing.attributes["axes"] = random.between(0, 1);
        const Chain chain = [&](const Array& x) {
          return opx::execute(closing.name, {bodies[body](x)}, closing.attributes)[0];
        };
        const auto fused = opx::fuse(chain);
        opx::set_threads(team);
        for (const double planted : {5.0, body < 2 ? -1.0 : random.pick({1e3, nan, inf})}) {
          opx::set_mode(Mode::disabled);
          Values values(shape[0] * shape[1], 5);
          values[random.coin() ? values.size() - 1 : random.between(1, std::ssize(values) - 1)] = planted;
          const Array x = opx::array(values, shape).astype(DType::f32);
          opx::set_mode(Mode::operations | random.pick({Mode::any_panic, Mode::nan_panic, Mode::inf_panic}));
          SCOPED_TRACE(testing::Message() << closing.name << " of body " << body << " with " << planted);
          const std::string wanted = outcome_of(chain, x);
          opx::profiler::reset();
          EXPECT_EQ(outcome_of([&](const Array& a) { return fused(a); }, x), wanted);
          const Json report = profile();
          EXPECT_EQ(calls_of(report, "fused"), 1);
          EXPECT_EQ(calls_of(report, closing.name), 0);
          ++(wanted.find("panic") != std::string::npos ? panics : passes);
        }
      }
    }
  }
  opx::set_threads(threads);
  EXPECT_GE(panics, std::ssize(closings) / 2);
  EXPECT_GE(passes, std::ssize(closings));
}

TEST_P(FusedPanic, IsNotLostToAReductionThatStopsEarly) {
  const Array x = opx::full({on_gpu() ? 20'000 : 1'000'000}, 5);
  x.slice(0, {-1}).assign(-1);
  const int threads = opx::threads();
  opx::set_threads(1);
  opx::set_mode(Mode::any_panic);
  for (const Chain& chain :
       std::vector<Chain>{[](const Array& a) { return opx::any(opx::log(a) > 1); },
                          [](const Array& a) { return opx::all(opx::log(a) < 1); },
                          [](const Array& a) { return opx::first_index(opx::log(a), opx::cond::greater(1)); },
                          [](const Array& a) { return opx::argmax(opx::log(a) > 1); }}) {
    const opx::Panic panic = panic_of([&] { return values_of(opx::fuse(chain)(x)); });
    EXPECT_EQ(panic.op(), "log");
    EXPECT_EQ(panic.index(), opx::Dims{x.size() - 1});
  }
  opx::set_threads(threads);
}

TEST_P(FusedPanic, ComesFromAStepThatTheResultDoesNotNeed) {
  const auto f = opx::fuse([](const Array& x) {
    const Array result = x + 1;
    static_cast<void>(opx::log(x));
    return result;
  });
  opx::set_mode(Mode::any_panic);
  EXPECT_EQ(values_of(f(opx::full({2}, 1))), (Values{2, 2}));
  EXPECT_EQ(panic_of([&] { return values_of(f(opx::full({2}, -1))); }).op(), "log");
}

TEST_P(FusedPanic, ObeysAModeScopeInsideTheFunction) {
  const auto log_under = [](Mode mode) {
    return opx::fuse([mode](const Array& x) {
      const Array shifted = x - 2;
      const opx::ModeScope scope(mode);
      return opx::log(shifted);
    });
  };
  EXPECT_EQ(panic_of([&] { return values_of(log_under(Mode::any_panic)(opx::ones({2}))); }).op(), "log");
  opx::set_mode(Mode::any_panic);
  EXPECT_THAT(values_of(log_under(Mode::disabled)(opx::ones({2}))), same_values({nan, nan}));
}

TEST_P(FusedCaptures, HaveTheirPresentValues) {
  double rate = 0.5;
  bool negates = false;
  Array weight = opx::full({2}, 1);
  const Array offset = opx::full({}, 10);
  const auto f = opx::fuse([&](const Array& x) {
    const Array step = x * rate + weight + offset.item<double>();
    return negates ? -step : step;
  });
  const Array x = opx::array<float>({4, 8});
  EXPECT_EQ(values_of(f(x)), (Values{13, 15}));
  rate = 0.25;
  EXPECT_EQ(values_of(f(x)), (Values{12, 13}));
  weight = weight + 1;
  EXPECT_EQ(values_of(f(x)), (Values{13, 14}));
  offset.assign(20);
  negates = true;
  EXPECT_EQ(values_of(f(x)), (Values{-23, -24}));
}

}  // namespace
}  // namespace opx_test
