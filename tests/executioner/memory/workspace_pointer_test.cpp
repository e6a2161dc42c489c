// A pointer into a workspace's array stays valid through later cycles, while the array is held.

#include <algorithm>
#include <list>
#include <span>
#include <thread>

#include "executioner/common.hpp"

namespace opx_test {
namespace {

OPX_SUITE_ON_EACH_DEVICE(WorkspacePointers);

TEST_P(WorkspacePointers, KeepTheirValuesWhileTheirArraysAreHeld) {
  struct Held {
    Array array;
    std::span<const float> elements;
    float value;
  };
  for (const opx::Learning learning : {opx::Learning::every_cycle, opx::Learning::never}) {
    const Workspace workspace("step", {.initial_bytes = 4096, .learning = learning});
    Random random(1);
    std::list<Held> held;
    float value = 0;
    for (int cycle = 0; cycle < by_device(200, 10); ++cycle) {
      const WorkspaceScope scope(workspace);
      for (int i = 0; i < 4; ++i) {
        const Array x = opx::full({random.between(0, 100)}, ++value);
        if (random.coin())
          held.push_back({x, {x.data<const float>(), static_cast<std::size_t>(x.size())}, value});
      }
      for (const Held& each : held)
        ASSERT_EQ(std::ranges::count(each.elements, each.value), std::ssize(each.elements)) << cycle;
      held.remove_if([&](const Held&) { return random.between(0, 3) == 0; });
    }
    EXPECT_GT(workspace.use().used, 0) << "the block wasn't used";
    EXPECT_LT(workspace.use().capacity, 1 << 16);
  }
}

TEST_P(WorkspacePointers, KeepAWrappedArrayApartFromLaterCyclesOnAnyThread) {
  const Workspace workspace("step", {.initial_bytes = 4096});
  std::vector<Array> wrapped;
  for (int cycle = 1; cycle <= 3; ++cycle) {
    const WorkspaceScope scope(workspace);
    const Array x = opx::full({2}, cycle);
    std::thread([&] {
      wrapped.push_back(opx::wrap(x.data<float>(), {2}, std::make_shared<Array>(x)));
    }).join();
    wrapped.front() += 10;
  }
  EXPECT_EQ(values_of(opx::concatenate(wrapped)), (Values{31, 31, 2, 2, 3, 3}));
}

TEST_P(WorkspacePointers, KeepALeaseApartFromLaterCycles) {
  if (!on_gpu()) GTEST_SKIP() << "only a GPU's arrays are leased";
  for (const opx::Order order : {opx::Order::c, opx::Order::f}) {
    const Workspace workspace("step", {.initial_bytes = 4096});
    WorkspaceScope first(workspace);
    std::optional<opx::cuda::DevicePointer> lease(std::in_place, opx::full({2, 2}, 1),
                                                  opx::cuda::LeaseOptions{.order = order});
    EXPECT_EQ(lease->packed(), order == opx::Order::f);
    first.close();
    const WorkspaceScope second(workspace);
    const Array x = opx::full({2, 2}, 2);
    const Array y = opx::full({2, 2}, 3);
    EXPECT_EQ(values_of(opx::cuda::wrap(lease->get<float>(), {4})), Values(4, 1));
    lease.reset();
    EXPECT_EQ(values_of(x * y), Values(4, 6));
  }
}

using WorkspacePointersOnCpu = FreshSettings;

TEST_F(WorkspacePointersOnCpu, TakeTheirSpaceOnlyUntilTheArrayGoes) {
  const Workspace workspace("strict", {.initial_bytes = 256, .when_full = opx::WhenFull::fail});
  WorkspaceScope first(workspace);
  Array held = opx::ones({64});
  const float* const address = held.data<float>();
  first.close();
  WorkspaceScope second(workspace);
  EXPECT_REFUSED(opx::DeviceError, opx::ones({64}), "is full", "earlier cycles");
  held = Array();
  second.close();
  const WorkspaceScope third(workspace);
  EXPECT_EQ(opx::ones({64}).data<float>(), address);
}

TEST_P(WorkspacePointers, AreNotHiddenInWhatAKernelOrACodecKeeps) {
  static std::vector<Array> kept;
  const opx::ScopedOp op({.name = "test.keeps", .kernel = [](const opx::HostCall& call) {
                            call.result().assign(0);
                            kept = {call.operand(0), call.result()};
                          }});
  const std::string codec = on_gpu() ? "keeps_on_gpu" : "keeps_on_cpu";
  opx::register_codec({codec,
                       [](const Array& elements, const opx::CompressOptions&) {
                         kept.push_back(elements);
                         return std::vector<std::byte>();
                       },
                       [](std::span<const std::byte>, const Array&) {}});
  {
    const WorkspaceScope scope(Workspace("step", {.initial_bytes = 4096}));
    std::ignore = opx::compress(op({opx::ones({2})}), codec);
  }
  EXPECT_EQ(kept.size(), 3U);
  for (const Array& x : kept) EXPECT_REFUSED(opx::ScopeError, x + 1, "outlived");
  kept.clear();
}

}  // namespace
}  // namespace opx_test
