#include "opx/opx.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

// Elementwise ops and reductions alike take sizes that cross vectors, blocks and the threshold for threads.

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Large);

TEST_P(Large, EveryOpHandlesLengthsAroundEachPowerOfTwo) {
  Random random;
  for (const std::string& op : typical_ops()) {
    for (const std::int64_t size : {8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 65536}) {
      for (const std::int64_t length : {size - 1, size, size + 1}) {
        Call call =
            plain_call(random, op, random_dtype(random, op), {length}, {random.pick({1, 1, 1, 2, -1})});
        call.out = allocate(result_dtype(call), result_shape(call), {}, 1 + random.below(16));
        ASSERT_TRUE(agrees(call));
      }
    }
  }
}

TEST_P(Large, EveryOpHandlesRandomCallsOnSeveralThreads) {
  for (const std::string& op : typical_ops()) {
    for (const std::int64_t budget : {20000, 50000, 100000, 200000, 600000}) {
      for_all(op + " of up to " + std::to_string(budget), 1, [&](Random& random) {
        set_threads(random.pick({2, 3, 7}));
        EXPECT_TRUE(agrees(random_call(random, op, random_dtype(random, op), budget)));
      });
    }
  }
}

}  // namespace
}  // namespace opx::test
