// The CPU adds many f32 rows to a small target in one pass over them.

#include <cmath>
#include <vector>

#include "opx/opx.hpp"
#include "support/errors.hpp"
#include "support/targets.hpp"

namespace opx::test::small_target {
namespace {

OPX_SUITE_ON_EACH_CPU_TARGET(ScatteringToFewRows);

constexpr std::int64_t count = 10'007;
constexpr std::int64_t width = 19;

/// These name rows 0 to 2 of four, some from the end.
std::vector<std::int64_t> three_of_four() {
  std::vector<std::int64_t> indices(count);
  for (std::int64_t i = 0; i < count; ++i) indices[i] = i % 3 - (i % 5 == 0 ? 4 : 0);
  return indices;
}

TEST_P(ScatteringToFewRows, AddsEveryRowAndLeavesTheRestAlone) {
  std::vector<float> values(count * width);
  std::vector<float> wanted(4 * width);
  for (std::int64_t i = 0; i < count * width; ++i)
    wanted[i / width % 3 * width + i % width] += values[i] = static_cast<float>(i % 11);
  const Array padded = full({4, width + 1}, -0.0, {.dtype = DType::f32});
  const Array target = padded.slice(1, {.stop = width});
  scatter_add(target, array(three_of_four()), array(values, {count, width}), {.axis = 0});
  EXPECT_EQ(target.to_vector<float>(), wanted);
  EXPECT_TRUE(std::signbit(padded.at<float>({3, 0})) && std::signbit(padded.at<float>({0, width})));

  const Array rounded = normal({count, width}, {.generator = Generator(1), .dtype = DType::f32});
  EXPECT_TRUE(bits_ignore_threads([&] {
    return scatter_add(zeros({4, width}, {.dtype = DType::f32}), array(three_of_four()), rounded,
                       {.axis = 0});
  }));
}

// In one running sum the 1 would be lost, so this shows that the rows went through the parts.
TEST_P(ScatteringToFewRows, SumsTheFirstRowsApartFromTheLast) {
  const Array values = zeros({count, width}, {.dtype = DType::f32});
  values[0].assign(1);
  values[count - 2].assign(0x1p60);
  values[count - 1].assign(-0x1p60);
  const Array target = zeros({4, width}, {.dtype = DType::f32});
  scatter_add(target, zeros({count}, {.dtype = DType::i64}), values, {.axis = 0});
  EXPECT_EQ(target[0].to_vector<float>(), std::vector<float>(width, 1));
}

TEST_P(ScatteringToFewRows, RefusesABadIndexAndPanicsAtAnOverflow) {
  const Array target = zeros({4, width}, {.dtype = DType::f32});
  const Array values = ones({count, width}, {.dtype = DType::f32});
  std::vector<std::int64_t> indices = three_of_four();
  indices.back() = 4;
  EXPECT_THROW(scatter_add(target, array(indices), values, {.axis = 0}), Error);
  EXPECT_EQ(target.to_vector<float>(), std::vector<float>(4 * width));

  values.select(1, 7).assign(1e37);
  const ModeScope scope(Mode::inf_panic);
  EXPECT_EQ(opx_test::panic_of([&] {
              scatter_add(target, array(three_of_four()), values, {.axis = 0});
            }).inf_count(),
            3);
  EXPECT_EQ(target.at<float>({0, 0}), 3336);
}

}  // namespace
}  // namespace opx::test::small_target
