// The tests' own code isn't instrumented under ASan, so this shows that the library's still is.

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <vector>

#include <opx/opx.hpp>

namespace opx_test {
namespace {

TEST(AddressSanitizer, CatchesAKernelThatReadsPastTheProgramsBlock) {
  if (dlsym(RTLD_DEFAULT, "__asan_init") == nullptr) GTEST_SKIP() << "needs ASan";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  std::vector<float> too_few(63);
  EXPECT_DEATH(static_cast<void>(opx::exp(opx::wrap(too_few.data(), {64}))),
               "AddressSanitizer.*READ of size");
}

}  // namespace
}  // namespace opx_test
