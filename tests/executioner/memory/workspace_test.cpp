#include <functional>
#include <thread>

#include "executioner/common.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

using opx::ScopeError;

OPX_SUITE_ON_EACH_DEVICE(Workspaces);

TEST_P(Workspaces, LearnTheirSizeAndThenStopSpilling) {
  const Workspace workspace("step");
  for (const auto& [size, spills] :
       {std::pair{1024, true}, {1024, false}, {1200, false}, {4096, true}, {4096, false}}) {
    const WorkspaceScope scope(workspace);
    const Array x = opx::full({size}, 2);
    EXPECT_EQ(opx::sum(x * x).item<double>(), 4.0 * size);
    EXPECT_EQ(workspace.use().spilled > 0, spills) << size;
    EXPECT_GE(workspace.use().spilled + workspace.use().used, 8 * size);
  }
  EXPECT_EQ(workspace.generation(), 5);
}

TEST_P(Workspaces, KeepToTheirOptions) {
  const Workspace capped("capped", {.max_bytes = 512});
  const Workspace fixed("fixed", {.initial_bytes = 256, .learning = opx::Learning::never});
  for (const Workspace& workspace : {capped, fixed}) {
    const WorkspaceScope scope(workspace);
    static_cast<void>(opx::ones({1000}));
  }
  EXPECT_EQ(capped.use().capacity, 512);
  EXPECT_EQ(fixed.use().capacity, 256);
  const WorkspaceScope scope(Workspace("strict", {.initial_bytes = 256, .when_full = opx::WhenFull::fail}));
  EXPECT_REFUSED(opx::DeviceError, opx::ones({1000}), "\"strict\" is full");
  EXPECT_REFUSED(opx::ConfigError, Workspace("w", {.headroom = -1}), "headroom");
}

TEST_P(Workspaces, RefuseEveryUseAfterTheScope) {
  const Array good = opx::eye(2);
  for (const std::int64_t bytes : {0, 1 << 16}) {
    const Workspace workspace("step", {.initial_bytes = bytes});
    WorkspaceScope scope(workspace);
    const Array x = opx::exp(good, {}, app_line(7)).transpose();
    const Array mask = x > 1;
    const Array indices = opx::argmax(x, {.axes = {0}}, app_line(7));
    const Array row = x.tad(0, {1});
    scope.close(app_line(9));
    const WorkspaceScope reopened(workspace);
    std::ostringstream text;
    const std::vector<std::function<void()>> uses{
        [&] { x + good; },
        [&] { good + x; },
        [&] { opx::exp(good, {.out = x}); },
        [&] { x.assign(1); },
        [&] { opx::sum(x); },
        [&] { opx::where(good > 0, good, x); },
        [&] { opx::take(good, indices); },
        [&] {
          opx::concatenate({good, good, good, x});
        },
        [&] {
          opx::stack({good, good, good, x});
        },
        [&] { opx::linalg::gemm(good, x); },
        [&] { opx::linalg::gemm(good, good, {.out = x}); },
        [&] { opx::linalg::iamax(row); },
        [&] { opx::linalg::potrf(x); },
        [&] { opx::check(x, "x"); },
        [&] { opx::encode_bitmap(x, 1); },
        [&] { opx::execute("log", {x}, {}); },
        [&] { text << x; },
        [&] { opx::save("unwritten.npy", x); },
        [&] { std::ignore = opx::to_bytes(x, {.format = opx::FileFormat::nd4j}); },
        [&] { std::ignore = opx::compress(x, "NOOP"); },
        [&] { std::ignore = x.data<float>(); },
        [&] {
          std::ignore = x.at<float>({0, 0});
        },
        [&] { std::ignore = x.to_vector<float>(); },
        [&] { std::ignore = x.copy(); },
        [&] { std::ignore = x.to(cpu); },
        [&] { std::ignore = x.reshape({4}); },
        [&] { std::ignore = opx::detach(x); },
        [&] { opx::exp(x.transpose()); }};
    for (std::size_t i = 0; i < uses.size(); ++i)
      EXPECT_THAT(message_of<ScopeError>(uses[i]),
                  mentions({"made at app.cpp:7", "\"step\"", "closed at app.cpp:9"}))
          << i;
    EXPECT_REFUSED(ScopeError, opx::where(mask, good, good), "generation 1");
    EXPECT_FALSE(opx::attachment(x).value().is_valid);
  }
}

TEST_P(Workspaces, AreNamedByTheirArraysEvenWhenGone) {
  Array x;
  {
    const WorkspaceScope scope(Workspace("short", {.initial_bytes = 4096}), app_line(3));
    x = opx::array<float>({1, 2});
  }
  EXPECT_REFUSED(ScopeError, x + 1, "\"short\"", "the end of the block that opened it at app.cpp:3");
}

TEST_P(Workspaces, NestAndLetArraysOut) {
  const Workspace outer("outer", {.initial_bytes = 4096});
  const Workspace inner("inner", {.initial_bytes = 4096});
  Array detached;
  Array unattached;
  {
    const WorkspaceScope outer_scope(outer);
    Array lifted;
    for (int round = 1; round <= 2; ++round) {
      const WorkspaceScope inner_scope(inner);
      const Array x = opx::full({3}, round);
      { const WorkspaceScope again(inner); }
      if (round == 2) continue;
      lifted = opx::leverage(x);
      EXPECT_EQ(opx::attachment(opx::leverage(x, outer)).value().workspace, "outer");
      detached = opx::detach(x + 1);
      const opx::NoWorkspaceScope outside;
      unattached = x + 2;
    }
    EXPECT_EQ(opx::attachment(lifted).value().workspace, "outer");
    EXPECT_EQ(values_of(lifted), Values(3, 1));
    EXPECT_REFUSED(ScopeError, opx::leverage(lifted, inner), "open");
  }
  EXPECT_EQ(values_of(detached), Values(3, 2));
  EXPECT_EQ(values_of(unattached), Values(3, 3));
  EXPECT_FALSE(opx::attachment(opx::ones({1})).has_value());
}

TEST_P(Workspaces, AreOpenOnOneThreadAtATime) {
  const Workspace workspace("mine");
  const WorkspaceScope scope(workspace);
  std::thread([&] {
    EXPECT_FALSE(opx::attachment(opx::ones({1})).has_value());
    EXPECT_REFUSED(ScopeError, WorkspaceScope(workspace), "another thread");
  }).join();
}

TEST_P(Workspaces, DoNotLendTheirMemoryToWhatOutlastsThem) {
  const Workspace workspace("step", {.initial_bytes = 1 << 16});
  opx::cuda::set_sync(false);
  opx::cuda::set_memory_model(opx::cuda::MemoryModel::delayed);
  const Array total = opx::zeros({64});
  for (int round = 0; round < 5; ++round) {
    const WorkspaceScope scope(workspace);
    total += opx::array(std::vector<float>(64, static_cast<float>(round))) * opx::full({64}, 2);
  }
  EXPECT_EQ(values_of(total), Values(64, 20));
}

TEST_P(Workspaces, HoldNothingThatIsMeantToLast) {
  const Workspace outer("outer");
  const WorkspaceScope first(outer);
  const WorkspaceScope second(Workspace("inner"));
  const WorkspaceScope third(outer);
  const Array x = opx::ones({2});
  const Array copy = opx::detach(opx::wrap(x.data<float>(), {2}));
  x += 1;
  EXPECT_EQ(values_of(copy), Values(2, 1));
  Array listeners;
  opx::set_mode(opx::Mode::all);
  opx::profiler::add_listener([&](const opx::profiler::OpEvent&) { listeners = opx::ones({1}); });
  x += 1;
  opx::profiler::reset();
  for (const Array& lasting :
       {listeners, opx::leverage(x), opx::decompress(opx::compress(x, "NOOP").slice(0, {.stop = 1}))})
    EXPECT_FALSE(opx::attachment(lasting).has_value());
}

TEST(WorkspaceScopeDeathTest, SaysThatItEndedOnAnotherThread) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  auto scope = std::make_unique<WorkspaceScope>(Workspace());
  EXPECT_DEATH(std::thread([&] { scope.reset(); }).join(), "another thread");
}

TEST_P(Workspaces, GiveAReportNoneOfTheirMemory) {
  opx::set_mode(opx::Mode::all);
  const Array x = opx::ones({64, 64});
  static_cast<void>(x + x.transpose());
  const Workspace workspace("step");
  const WorkspaceScope scope(workspace);
  EXPECT_EQ(calls_of(profile(), "add"), 1);
  EXPECT_EQ(workspace.use().spilled, 0);
}

}  // namespace
}  // namespace opx_test
