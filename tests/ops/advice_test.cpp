#include "opx/opx.hpp"
#include "support/errors.hpp"

namespace opx::test::advice {
namespace {

TEST(Advice, NamesOnlyConversionsThatWorkAndLoseNoPart) {
  const auto of = [](DType dtype) { return ones({2}, {.dtype = dtype, .device = Device::cpu()}); };
  EXPECT_TRUE(message_of<DTypeError>([&] {
                of(DType::f32) * of(DType::boolean);
              }).ends_with(": y.astype(DType::f32)."));
  EXPECT_TRUE(
      message_of<DTypeError>([&] { of(DType::c64) + of(DType::f32); }).ends_with(": y.astype(DType::c64)."));
  EXPECT_THROW_SAYING(DTypeError, norm2(of(DType::c64)), "Take abs(x)");
  EXPECT_THROW_SAYING(DTypeError, concatenate({of(DType::f32), of(DType::f64)}), "arrays[1] is f64");
}

TEST(Advice, NamesTheOpsThatMayHaveBeenMeant) {
  for (const auto& [typed, meant] :
       {std::pair{"gemm", "linalg.gemm"}, {"IndexMax", "argmax"}, {"std", "stddev"}, {"summ", "sum"}}) {
    const std::string message = message_of<ConfigError>([name = typed] { execute(name, {}); });
    EXPECT_TRUE(says(message, std::string("Did you mean ") + meant));
  }
  EXPECT_TRUE(
      message_of<ConfigError>([] { execute("qqq", {}); }).ends_with("op. opx::ops() lists them all."));
}

}  // namespace
}  // namespace opx::test::advice
