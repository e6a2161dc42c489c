// These tests use arrays of more than 2^31 elements that are all in memory. They take 9 GiB.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>

#include <opx/opx.hpp>

namespace {

using opx::Array;

constexpr std::int64_t size = (std::int64_t{1} << 31U) + 1'000'003;

class Large : public testing::TestWithParam<int> {
 protected:
  void SetUp() override { opx::set_threads(GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Threads, Large, testing::Values(1, 2), testing::PrintToStringParamName());

TEST_P(Large, AddsAndSumsBytes) {
  const Array x = opx::empty({size}, {.dtype = opx::DType::u8});
  const Array y = opx::empty({size}, {.dtype = opx::DType::u8});
  auto* const left = x.data<std::uint8_t>();
  auto* const right = y.data<std::uint8_t>();
  std::uint64_t total = 0;
  for (std::int64_t i = 0; i < size; ++i) {
    left[i] = static_cast<std::uint8_t>(i % 101);
    right[i] = static_cast<std::uint8_t>(i % 103);
    total += i % 101 + i % 103;
  }
  const Array z = x + y;
  const auto* const sums = z.data<const std::uint8_t>();
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < size; ++i) wrong += sums[i] != i % 101 + i % 103 ? 1 : 0;
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(opx::sum(z).item<std::uint64_t>(), total);
  EXPECT_EQ(
      opx::fuse([](const Array& a, const Array& b) { return opx::sum(a + b); })(x, y).item<std::uint64_t>(),
      total);
}

TEST_P(Large, AddsAndSumsFloats) {
  const Array x = opx::empty({size}, {.dtype = opx::DType::f32});
  auto* const values = x.data<float>();
  constexpr std::int64_t tail = 1'000'000;
  std::fill_n(values, size - tail, 0.25F);
  std::fill_n(values + size - tail, tail, 1000.25F);
  x += x;
  EXPECT_EQ(std::count(values, values + size - tail, 0.5F), size - tail);
  EXPECT_EQ(std::count(values + size - tail, values + size, 2000.5F), tail);
  constexpr double total = 0.5 * size + 2000.0 * tail;
  EXPECT_NEAR(opx::sum(x).item<double>(), total, total * 1e-6);
  EXPECT_EQ(opx::argmax(x).item<std::int64_t>(), size - tail);
}

}  // namespace
