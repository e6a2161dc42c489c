#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <thread>

#include "backends/cuda/program_cuda.hpp"
#include "support/sweep/custom_op_support.hpp"
#include "support/sweep/sweep.hpp"

namespace opx::test::custom {
namespace {

using Floats = std::vector<float>;

Floats floats_of(const Array& x) { return x.to_vector<float>(); }

void root_of_difference(const HostCall& call) {
  const float* const x = call.operand(0).data<const float>();
  const float* const y = call.operand(1).data<const float>();
  float* const z = call.result().data<float>();
  const auto gain = static_cast<float>(call.option<double>("gain"));
  for (std::int64_t i = 0; i < call.result().size(); ++i) z[i] = gain * std::sqrt(x[i] - y[i]);
}

HostOpDefinition root_op(std::string name = "test.root") {
  return {.name = std::move(name),
          .operands = {"x", "y"},
          .dtypes = {DType::f32},
          .options = {{"gain", 1}},
          .kernel = root_of_difference,
          .summary = "gain * sqrt(x - y)"};
}

/// Defines an op that sums each row in f64, and divides by y's only element.
HostOpDefinition rows_op() {
  return {.name = "test.rows",
          .operands = {"x", "y"},
          .dtypes = {DType::f32},
          .shape_rule = [](const HostCall& call) -> HostResult {
            if (call.operand(0).rank() != 2) call.refuse("x must be a {matrix}.");
            return {{call.operand(0).shape()[0]}, DType::f64};
          },
          .kernel =
              [](const HostCall& call) {
                const Array sums = sum(call.operand(0), {.axes = {1}, .dtype = DType::f64});
                divide(sums, call.operand(1).item<double>(), {.out = call.result()});
              }};
}

const HostOp before_main = register_op(root_op("test.before_main"));

OPX_SUITE_ON_EACH_DEVICE(HostOps);

TEST_P(HostOps, TheKernelGetsContiguousArraysWhateverTheLayouts) {
  for (const Form form : {Form::contiguous, Form::strided, Form::broadcast, Form::empty}) {
    Trial trial(before_main.name(), DType::f32, form);
    const Tensor x = trial.draw({trial.extent(3), 37}, {10, 20});
    const Tensor y = trial.draw({37});
    Tensor wanted = x;
    for (std::size_t i = 0; i < x.values.size(); ++i)
      wanted.values[i] = 2.5L * std::sqrt(x.values[i] - y.values[i % 37]);
    const Array fresh = before_main({trial.place(x), trial.place(y)}, {{"gain", 2.5}});
    trial.expect(fresh, wanted, {.ulps = 3});
    EXPECT_EQ(fresh.device(), GetParam());
    EXPECT_EQ(fresh.order(), form == Form::strided ? Order::f : Order::c);
    const Array out = trial.place_out(DType::f32, x.shape);
    trial.run({trial.place(x), trial.place(y)}, {{"gain", 2.5}, {"out", out}});
    trial.expect(out, wanted, {.ulps = 3});
  }
}

TEST_P(HostOps, OutMayOverlapAnOperandOrBeTheProgramsMemory) {
  const ScopedOp reverse({.name = "test.reverse", .kernel = [](const HostCall& call) {
                            const float* const x = call.operand(0).data<const float>();
                            std::reverse_copy(x, x + call.result().size(), call.result().data<float>());
                          }});
  const Array x = array<float>({1, 2, 3, 4});
  reverse({x}, {{"out", x}});
  EXPECT_EQ(floats_of(x), (Floats{4, 3, 2, 1}));
  const float* const lent = x.data<const float>();
  reverse({x.slice(0, {.stop = 3})}, {{"out", x.slice(0, {.start = 1})}});
  EXPECT_EQ(Floats(lent, lent + 4), (Floats{4, 2, 3, 4}));
  Floats memory{1, 2, 3};
  reverse({wrap(memory.data(), {3})}, {{"out", wrap(memory.data(), {3})}});
  EXPECT_EQ(memory, (Floats{3, 2, 1}));
}

TEST_P(HostOps, AKernelThatKeepsStridesGetsTheArraysAsTheyLie) {
  std::vector<Dims> seen;
  const auto note = [&](const HostCall& call) {
    seen = {call.operand(0).strides(), call.operand(1).strides(), call.result().strides()};
    EXPECT_TRUE(call.operand(0).read_only());
    subtract(call.operand(0), call.operand(1), {.out = call.result()});
  };
  const ScopedOp op({.name = "test.strides",
                     .operands = {"x", "y"},
                     .kernel = note,
                     .device_kernel = note,
                     .keeps_strides = true});
  const Array z = op({arange(6).reshape({3, 2}).transpose(), array<float>({1, 2, 3})});
  EXPECT_EQ(seen, (std::vector<Dims>{{1, 2}, {0, 1}, {1, 2}}));
  EXPECT_EQ(floats_of(z), (Floats{-1, 0, 1, 0, 1, 2}));
}

TEST_P(HostOps, IsValidatedBeforeItsKernelRuns) {
  const ScopedOp root(root_op());
  const ScopedOp rows(rows_op());
  const Array x = ones({2, 3});
  const Array out = full({2, 3}, 9);
  const float fixed = 0;
  EXPECT_THROW_SAYING(DTypeError, root({x, x.astype(DType::f64)}, {{"out", out}}, line_12),
                      "test.root(f32[2, 3], f64[2, 3]) at app.cpp:12: x is f32 and y is f64");
  EXPECT_THROW_SAYING(DTypeError, root({x.astype(DType::i8), x.astype(DType::i8)}), "doesn't take i8");
  EXPECT_THROW_SAYING(DTypeError, rows({x, x}, {{"out", out}}), "out is f32, but the result is f64");
  EXPECT_THROW_SAYING(ShapeError, root({x, ones({2})}, {{"out", out}}), "don't broadcast");
  EXPECT_THROW_SAYING(ShapeError, root({x, x}, {{"out", out.transpose()}}), "out is [3, 2]");
  EXPECT_THROW_SAYING(ShapeError, root({x, x}, {{"out", ones({3}).broadcast_to({2, 3})}}), "overlaps itself");
  EXPECT_THROW_SAYING(ShapeError, root({ones({}), ones({})}, {{"out", wrap(&fixed, Dims{})}}), "read-only");
  EXPECT_EQ(message_of<ShapeError>([&] {
              rows({ones({3}), x}, {}, line_12);
            }),
            "test.rows(f32[3], f32[2, 3]) at app.cpp:12: x must be a {matrix}.");
  EXPECT_THROW_SAYING(ScopeError, root({x, Array()}), "y is a handle to nothing");
  EXPECT_THROW_SAYING(ConfigError, root({x}), "it takes 2 array(s)");
  EXPECT_THROW_SAYING(ConfigError, root({x, x}, {{"gian", 1}, {"out", out}}), "Its options are: gain, out.");
  EXPECT_THROW_SAYING(ConfigError, root({x, x}, {{"gain", "high"}, {"out", out}}), "must be a number");
  EXPECT_EQ(floats_of(out), Floats(6, 9));
}

TEST_P(HostOps, PanicTellsMadeFromInheritedElementByElement) {
  const ScopedOp root(root_op());
  set_mode(Mode::any_panic);
  const Array x = array<float>({nan, 5, 0});
  const Array one = array<float>({1});
  EXPECT_THROW_SAYING(Panic, root({x, one}), "inherited: x already held a NaN");
  set_panic({.on = PanicOn::new_values});
  EXPECT_EQ(message_of<Panic>([&] { root({x.slice(0, {.stop = 2}), one}); }), "");
  const std::string message = message_of<Panic>([&] { root({x, one}, {{"out", x}}, line_12); });
  for (const char* const part :
       {"contains 1 NaN", "test.root(f32[3], f32[1])", "app.cpp:12", "z[2] = nan, from x = 0 and y = 1"})
    EXPECT_TRUE(says(message, part));
  EXPECT_EQ(x.at<float>({1}), 2);

  set_panic({.skip = {"test.root", "test.not_registered_yet"}});
  EXPECT_EQ(message_of<Panic>([&] { root({x, one}); }), "");
  for (const char* const entry : {"root", "linalg.root", "host.test.root", "app.cpp"})
    EXPECT_THROW_SAYING(ConfigError, set_panic({.skip = {entry}}), "neither a site");
}

TEST_P(HostOps, PanicGoesByWholeOperandsForOtherShapes) {
  const ScopedOp rows(rows_op());
  HostOpDefinition whole = root_op();
  whole.elementwise = false;
  const ScopedOp root(whole);
  const auto message = [&](const Floats& x, float y) {
    return message_of<Panic>([&] { rows({array(x, {2, 2}), array<float>({y})}); });
  };
  set_mode(Mode::any_panic);
  EXPECT_EQ(message({1, 2, 3, 4}, inf), "");
  EXPECT_TRUE(says(message({1, 2, 3, 4}, nan),
                   "z[0] = nan, from nan in y\n  origin  inherited: y already held a NaN"));
  set_panic({.on = PanicOn::new_values});
  EXPECT_EQ(message({1, 2, inf, nan}, 1), "");
  EXPECT_EQ(message({1, 2, inf, 4}, 1), "");
  EXPECT_TRUE(says(message({1, 2, inf, -inf}, 1), "z[1] = nan, from inf in x\n  origin  made by this op"));
  EXPECT_TRUE(says(message({1, 2, 3, 4}, 0), "contains 2 Inf value(s)\n  op      test.rows("));
  EXPECT_EQ(message_of<Panic>([&] { root({array<float>({nan, 0}), array<float>({1, 1})}); }), "");
}

TEST_P(HostOps, IsProfiledOnceAtItsCallersLineAndOutlivesItsCode) {
  const auto captured = std::make_shared<int>();
  const Array x = ones({2, 2});
  const Array y = ones({1});
  {
    HostOpDefinition definition = rows_op();
    definition.name = "test.rows_with_a_name_that_is_on_the_heap";
    definition.kernel = [captured, kernel = definition.kernel](const HostCall& call) { kernel(call); };
    const ScopedOp rows(std::move(definition));
    set_mode(Mode::all);
    for (int i = 0; i < 3; ++i) rows({x, y}, {}, line_12);
  }
  EXPECT_EQ(captured.use_count(), 1);
  const std::string report = compact_report();
  EXPECT_TRUE(
      says(report, R"("ops":[{"name":"test.rows_with_a_name_that_is_on_the_heap","class":"host","calls":3)"));
  EXPECT_TRUE(says(report, R"("sites":[{"file":"app.cpp","line":12)"));
  EXPECT_FALSE(says(report, R"("sum")"));
}

TEST_P(HostOps, AKernelRunsInTheDefaultFloatModeAndMayThrow) {
  const ScopedOp op({.name = "test.third", .options = {{"fail", false}}, .kernel = [](const HostCall& call) {
                       if (call.option<bool>("fail")) throw std::domain_error("the program's own");
                       *call.result().data<float>() = *call.operand(0).data<const float>() / 3;
                     }});
  const Array x = ones({1});
  set_mode(Mode::nan_panic);
  EXPECT_EQ(message_of<std::domain_error>([&] { op({x}, {{"fail", true}}); }), "the program's own");
  EXPECT_EQ(mode(), Mode::nan_panic);
  std::fesetround(FE_DOWNWARD);
  const Array third = op({x});
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(third.item<float>(), 0x1.555556p-2F);
}

class HostOpsOnGpu : public opx_test::FreshDevice {};
INSTANTIATE_TEST_SUITE_P(Device, HostOpsOnGpu, testing::Values(opx_test::gpu), opx_test::device_name);

TEST_P(HostOpsOnGpu, ADeviceKernelNeedsNoTransferAndPanicsLate) {
  const ScopedOp ramp(
      {.name = "test.ramp",
       .kernel = [](const HostCall&) { ADD_FAILURE() << "It ran on the host."; },
       .device_kernel =
           [](const HostCall& call) {
             const cuda::DevicePointer x(call.operand(0), {.access = cuda::Access::read});
             const cuda::DevicePointer z(call.result(), {.access = cuda::Access::write});
             opx_test::program::launch({x.get<const float>(), 1, z.get<float>(), 1, z.size(), 2}, z.stream());
           }});
  cuda::set_sync(false);
  const Array x = array<float>({1, 2, 3, 3e38F}, {2, 2});
  set_mode(Mode::all);
  const Array z = ramp({x.transpose()});
  EXPECT_TRUE(says(compact_report(), R"("ops":[{"name":"test.ramp","class":"host","calls":1)"));
  EXPECT_FALSE(says(compact_report(), "to_host"));
  EXPECT_EQ(floats_of(z), (Floats{2, 7, 6, inf}));
  set_mode(Mode::inf_panic);
  EXPECT_TRUE(says(message_of<Panic>([&] {
                     ramp({x}, {{"out", x}});
                     synchronize();
                   }),
                   "z[1, 1] = inf, from x = 3e+38"));
  EXPECT_EQ(floats_of(x), (Floats{2, 5, 8, inf}));
}

TEST(HostOpTable, ListsAnOpUntilItIsUnregistered) {
  const auto listed = [] {
    std::vector<OpInfo> rows = ops();
    std::erase_if(rows, [](const OpInfo& info) { return info.name != "test.root"; });
    return rows;
  };
  const HostOp first = register_op(root_op());
  const OpInfo info = listed().at(0);
  EXPECT_EQ(info.op_class + ": " + info.summary, "host: gain * sqrt(x - y)");
  EXPECT_EQ(info.operands, (std::vector<std::string>{"x", "y"}));
  EXPECT_EQ(info.options, (std::vector<std::string>{"gain", "out"}));
  EXPECT_EQ(info.dtypes, std::vector{DType::f32});
  first.unregister();
  EXPECT_TRUE(listed().empty());

  const ScopedOp second(root_op());
  first.unregister();
  EXPECT_THROW_SAYING(ConfigError, first({ones({1}), ones({1})}), "has been unregistered");
  EXPECT_EQ(execute("test.root", {full({1}, 5), ones({1})}).at(0).item<float>(), 2);
}

TEST(HostOpTable, RefusesAWrongDefinition) {
  const std::vector<std::pair<void (*)(HostOpDefinition&), const char*>> faults{
      {[](HostOpDefinition& op) { op.name = before_main.name(); }, "has that name already"},
      {[](HostOpDefinition& op) { op.name = "a,b"; }, "no name for an op"},
      {[](HostOpDefinition& op) { op.operands.resize(4); }, "4 operands"},
      {[](HostOpDefinition& op) { op.operands[1] = "gain"; }, "\"gain\" can't name"},
      {[](HostOpDefinition& op) { op.options["out"] = 1; }, "\"out\" can't name"},
      {[](HostOpDefinition& op) { op.options["gain"] = {}; }, "needs a default"},
      {[](HostOpDefinition& op) { op.dtypes.clear(); }, "no dtype"},
      {[](HostOpDefinition& op) { op.dtypes = {DType::utf8}; }, "utf8"},
      {[](HostOpDefinition& op) { op.kernel = nullptr; }, "no kernel"},
  };
  for (const auto& [spoil, said] : faults) {
    HostOpDefinition definition = root_op();
    spoil(definition);
    EXPECT_THROW_SAYING(ConfigError, register_op(definition), said);
  }
  for (const char* const name :
       {"add", "root", ".root", "test.", "linalg.det", "Linalg.det", "host.x", "opx.x"})
    EXPECT_THROW_SAYING(ConfigError, register_op(root_op(name)), "a prefix of your own") << name;
  EXPECT_EQ(ScopedOp(root_op("hosts.linalg.Det")).name(), "hosts.linalg.Det");
}

TEST(HostOpTable, GivesAKernelEachKindOfOption) {
  std::string seen;
  const ScopedOp op({.name = "test.options",
                     .options = {{"count", 3}, {"word", "a"}, {"axes", {0, 1}}, {"as", DType::u8}},
                     .kernel = [&](const HostCall& call) {
                       seen = std::to_string(call.option<std::int64_t>("count")) +
                              call.option<std::string>("word") + to_string(call.option<Dims>("axes")) +
                              to_string(call.option<DType>("as"));
                       EXPECT_THROW(static_cast<void>(call.option<bool>("absent")), ConfigError);
                       EXPECT_THROW(static_cast<void>(call.operand(1)), ConfigError);
                     }});
  op({ones({1})});
  EXPECT_EQ(seen, "3a[0, 1]u8");
  op({ones({1})}, {{"count", -1}, {"word", "b"}, {"axes", 2}, {"as", "f16"}});
  EXPECT_EQ(seen, "-1b[2]f16");
}

TEST(HostOpTable, ThreadsMayRegisterAndRunOpsAtOnce) {
  const Array five = full({1}, 5);
  const Array one = ones({1});
  std::array<std::optional<ScopedOp>, 4> contested;
  std::vector<std::jthread> workers;
  workers.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    workers.emplace_back([&, thread] {
      message_of<ConfigError>([&] { contested.at(thread).emplace(root_op("test.contested")); });
      for (int i = 0; i < 20; ++i) {
        const ScopedOp own(root_op("test.thread" + std::to_string(thread)));
        EXPECT_EQ(execute(own.name(), {five, one}, {{"gain", i}}).at(0).item<int>(), 2 * i);
      }
      EXPECT_FALSE(ops().empty());
    });
  }
  workers.clear();
  EXPECT_EQ(std::ranges::count_if(contested, [](const auto& op) { return op.has_value(); }), 1);
}

TEST(HostOpTable, AForkedChildKeepsTheOpsAndMayAddMore) {
  const std::vector operands{full({1}, 5, {.device = Device::cpu()}), ones({1}, {.device = Device::cpu()})};
  const pid_t child = fork();
  if (child == 0)
    _exit(register_op(root_op())(operands).item<int>() +
          execute(before_main.name(), operands).at(0).item<int>());
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 4);
}

}  // namespace
}  // namespace opx::test::custom
