// No result shows which method has sorted it, so these tests ask.

#include "backends/cpu/order/sort_scheme.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "backends/cpu/order/window_sort.hpp"

namespace opx::cpu {
namespace {

SortMethod method_for_rows(std::int64_t rows, std::int64_t length, std::int64_t kept) {
  SortPlan plan;
  plan.rule = key_rule(DType::f32);
  plan.along = {length, {1, 1, 0, 1}, 0};
  plan.kept = kept;
  const Axis across{rows, {length, kept, 0, kept}, 0};
  plan.lines.add(across);
  return sort_scheme_of(plan, across, 1).method;
}

TEST(SortSchemes, SuitTheShape) {
  EXPECT_EQ(method_for_rows(1000, 100, 100), SortMethod::network);
  EXPECT_EQ(method_for_rows(1, 100, 100), SortMethod::whole_lines);
  EXPECT_EQ(method_for_rows(1000, 5000, 5000), SortMethod::whole_lines);
  EXPECT_EQ(method_for_rows(1, 50257, 50), SortMethod::least_keys);
  EXPECT_EQ(method_for_rows(1000, 1000, 5), SortMethod::least_keys);
}

TEST(SortSchemes, UseWindowsWithAvx512) {
  std::vector<std::int32_t> keys(20000);
  std::iota(keys.rbegin(), keys.rend(), 0);
  const bool has_avx512 = hwy::SupportedAndGeneratedTargets().front() == HWY_AVX3;
  EXPECT_EQ(try_window_sort(keys.data(), std::ssize(keys)), has_avx512);
  EXPECT_EQ(std::ranges::is_sorted(keys), has_avx512);
}

}  // namespace
}  // namespace opx::cpu
