#include "process/allocations/count.hpp"
#include "support/checks.hpp"
#include "support/sanitized.hpp"

namespace opx_test {
namespace {

using WorkspacePointerMemory = FreshSettings;

TEST_F(WorkspacePointerMemory, IsNoneInAWarmLoopEvenIfTheLastArrayIsHeld) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer replaces malloc";
  const Array x = opx::ones({1000});
  for (const bool holds_last : {false, true}) {
    const opx::Workspace workspace;
    Array last;
    const auto step = [&] {
      const opx::WorkspaceScope scope(workspace);
      const Array y = x + 1;
      if (holds_last) last = y;
      return *y.data<float>() + *(y * 2).data<const float>();
    };
    for (int i = 0; i < 10; ++i) step();
    const std::int64_t before = allocations;
    for (int i = 0; i < 10; ++i) EXPECT_EQ(step(), 6);
    EXPECT_EQ(allocations - before, 0) << holds_last;
  }
}

}  // namespace
}  // namespace opx_test
