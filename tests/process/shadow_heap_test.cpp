#include <functional>

#include "process/allocations/count.hpp"
#include "support/checks.hpp"
#include "support/profile.hpp"
#include "support/sanitized.hpp"

namespace opx_test {
namespace {

using ShadowHeap = FreshSettings;

// A call by name takes its operands and results from the heap, so the count shows which way the twins ran.
TEST_F(ShadowHeap, IsUnusedByASmallOpSinceThatIsCalledDirectly) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer replaces malloc";
  namespace linalg = opx::linalg;
  opx::set_mode(opx::Mode::shadow);
  const Array a = (opx::eye(3) * 4 + 1) / 3;
  const Array x = opx::arange(3).astype(DType::f32) / 7;
  const std::vector<std::pair<const char*, std::function<Array()>>> ops{
      {"add", [&] { return a + a; }},
      {"exp", [&] { return opx::exp(a); }},
      {"sum", [&] { return opx::sum(a); }},
      {"linalg.gemm", [&] { return linalg::gemm(a, a); }},
      {"linalg.gemv", [&] { return linalg::gemv(a, x); }},
      {"linalg.potrf", [&] { return linalg::potrf(a); }},
      {"linalg.potrs", [&] { return linalg::potrs(a, a); }},
      {"linalg.solve", [&] { return linalg::solve(a, a); }},
      {"linalg.inverse", [&] { return linalg::inverse(a); }}};
  for (const auto& [name, op] : ops) {
    // Any other mode beside `shadow` rules out a direct call.
    for (const opx::Mode mode : {opx::Mode::shadow, opx::Mode::shadow | opx::Mode::nan_panic}) {
      opx::set_mode(mode);
      opx::profiler::reset();
      std::int64_t before = 0;
      for (int call = 0; call < 100; ++call) {
        // The first call is unwound, and so allocates.
        if (call == 1) before = allocations;
        op();
      }
      const std::int64_t taken = allocations - before;
      EXPECT_EQ(taken < 50, mode == opx::Mode::shadow) << name << " took " << taken << " blocks";
      EXPECT_EQ(total(rows_like(profile().at("shadow"), {{"op", name}}), "calls"), 100) << name;
    }
  }
}

}  // namespace
}  // namespace opx_test
