// These tests cover which pointer types `wrap` accepts together with a dtype.

#include <array>

#include "support/checks.hpp"

namespace opx_test {
namespace {

using opx::DTypeError;

OPX_SUITE_ON_EACH_DEVICE(WrapPointer);

TEST_P(WrapPointer, IsRefusedIfItsTypeHasAnotherSize) {
  alignas(16) std::array<float, 4> floats{};
  const float* const constant = floats.data();
  const auto owner = std::make_shared<int>();
  EXPECT_REFUSED(DTypeError, opx::wrap(floats.data(), DType::f64, {2}), "4 byte", "f64 has 8", "void*");
  EXPECT_REFUSED(DTypeError, opx::wrap(constant, DType::f16, {2}, owner), "4 byte", "f16 has 2");
  EXPECT_REFUSED(DTypeError, opx::wrap(constant, DType::u8, {2}), "4 byte");
  alignas(4) std::array<bool, 4> flags{};
  EXPECT_REFUSED(DTypeError, opx::wrap(flags.data(), DType::i32, {1}), "1 byte");
  if (!on_gpu()) return;
  const opx::cuda::DevicePointer lease(opx::ones({4}));
  EXPECT_REFUSED(DTypeError, opx::cuda::wrap(lease.get<float>(), DType::f64, {2}), "cuda::wrap", "4 byte");
  EXPECT_REFUSED(DTypeError, opx::cuda::wrap(lease.get<const float>(), DType::f64, {2}, owner), "4 byte");
  EXPECT_EQ(values_of(opx::cuda::wrap(lease.address(), DType::f32, {2})), (Values{1, 1}));
}

TEST_P(WrapPointer, MayBeToVoidBytesRowsOrATypeOfThatSize) {
  float rows[2][2]{{1, 2}, {3, 4}};  // NOLINT(modernize-avoid-c-arrays): programs have C arrays.
  struct Opaque;
  const Values all{1, 2, 3, 4};
  EXPECT_EQ(values_of(opx::wrap(rows, DType::f32, {2, 2})), all);
  EXPECT_EQ(values_of(opx::wrap(static_cast<const void*>(rows), DType::f32, {4})), all);
  EXPECT_EQ(values_of(opx::wrap(reinterpret_cast<std::byte*>(rows), DType::f32, {4})), all);
  EXPECT_EQ(values_of(opx::wrap(reinterpret_cast<const char*>(rows), DType::f32, {4})), all);
  EXPECT_EQ(values_of(opx::wrap(reinterpret_cast<Opaque*>(rows), DType::f32, {4})), all);
  const std::uint16_t bits_of_one = 0x3C00;
  EXPECT_EQ(opx::wrap(&bits_of_one, DType::f16, {1}).item<double>(), 1);
}

}  // namespace
}  // namespace opx_test
