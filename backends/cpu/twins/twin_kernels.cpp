#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/twins/twin_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/twins/twin_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Wide = hn::ScalableTag<double>;
using WideVector = hn::Vec<Wide>;
constexpr std::int64_t wide_lanes = hn::MaxLanes(Wide());
/// The weight is read as this many runs at once.
constexpr std::int64_t runs = 4;

HWY_INLINE WideVector load_widened(const float* from) {
  return hn::PromoteTo(Wide(), hn::LoadU(hn::Rebind<float, Wide>(), from));
}

HWY_INLINE double total_of(WideVector sums) { return hn::GetLane(hn::SumOfLanes(Wide(), sums)); }

/// Adds the dot products of `height` rows of x with `count` contiguous rows of the weight, of up to `runs`.
template <std::int64_t height>
void add_dots(const TwinProduct& product, std::int64_t row, std::int64_t output, std::int64_t count) {
  const double* const x = product.x + row * product.x_stride;
  std::array<const float*, runs> weights{};
  // Runs past the end repeat the last.
  for (std::int64_t j = 0; j < runs; ++j)
    weights[j] = product.weight + (output + std::min(j, count - 1)) * product.output_stride;
  std::array<WideVector, height * runs> sums{};
  for (WideVector& sum : sums) sum = hn::Zero(Wide());
  const std::int64_t whole = product.inputs - product.inputs % wide_lanes;
  for (std::int64_t k = 0; k < whole; k += wide_lanes) {
    std::array<WideVector, height> xs{};
    for (std::int64_t i = 0; i < height; ++i) xs[i] = hn::LoadU(Wide(), x + i * product.x_stride + k);
    for (std::int64_t j = 0; j < runs; ++j) {
      const WideVector weight = load_widened(weights[j] + k);
      for (std::int64_t i = 0; i < height; ++i)
        sums[i * runs + j] = hn::MulAdd(xs[i], weight, sums[i * runs + j]);
    }
  }
  std::array<double, height * runs> totals{};
#pragma GCC unroll 12
  for (std::int64_t i = 0; i < height * runs; ++i) totals[i] = total_of(sums[i]);
  for (std::int64_t i = 0; i < height; ++i) {
    for (std::int64_t j = 0; j < count; ++j) {
      double total = totals[i * runs + j];
      for (std::int64_t k = whole; k < product.inputs; ++k)
        total += x[i * product.x_stride + k] * weights[j][k];
      product.z[(row + i) * product.z_stride + output + j] += total;
    }
  }
}

/// Adds multiples of `count` contiguous columns of the weight to a part of one row of z.
template <std::int64_t count>
void add_columns(const TwinProduct& product, std::int64_t row, std::int64_t input, std::int64_t begin,
                 std::int64_t end) {
  const double* const x = product.x + row * product.x_stride + input;
  const std::int64_t stride = product.input_stride;
  const float* const weight = product.weight + input * stride;
  double* const z = product.z + row * product.z_stride;
  std::array<WideVector, count> xs{};
  for (std::int64_t k = 0; k < count; ++k) xs[k] = hn::Set(Wide(), x[k]);
  std::int64_t j = begin;
  for (; j + wide_lanes <= end; j += wide_lanes) {
    WideVector sum = hn::LoadU(Wide(), z + j);
    for (std::int64_t k = 0; k < count; ++k)
      sum = hn::MulAdd(xs[k], load_widened(weight + k * stride + j), sum);
    hn::StoreU(sum, Wide(), z + j);
  }
  for (; j < end; ++j) {
    for (std::int64_t k = 0; k < count; ++k) z[j] += x[k] * weight[k * stride + j];
  }
}

void add_outputs(const TwinProduct& product, std::int64_t begin, std::int64_t end) {
  if (product.input_stride == 1) {
    for (std::int64_t output = begin; output < end; output += runs) {
      const std::int64_t count = std::min(runs, end - output);
      std::int64_t row = 0;
      for (; row + 3 <= product.rows; row += 3) add_dots<3>(product, row, output, count);
      for (; row < product.rows; ++row) add_dots<1>(product, row, output, count);
    }
    return;
  }
  for (std::int64_t input = 0; input < product.inputs;) {
    const bool is_whole = input + runs <= product.inputs;
    for (std::int64_t row = 0; row < product.rows; ++row)
      (is_whole ? add_columns<runs> : add_columns<1>)(product, row, input, begin, end);
    input += is_whole ? runs : 1;
  }
}

enum class Summed : std::uint8_t { squares, relative_too, below_limit };

template <class Tag>
struct LaneSums {
  // An implicit constructor wouldn't be compiled for the target.
  HWY_INLINE LaneSums() : errors(hn::Zero(Tag())), twins(errors), other(errors) {}

  hn::Vec<Tag> errors;
  hn::Vec<Tag> twins;
  /// The relative errors, or the count.
  hn::Vec<Tag> other;
};

template <Summed summed, class Tag>
HWY_INLINE void add_errors_at(const float* values, const double* twins, double limit, LaneSums<Tag>& sums) {
  const Tag tag;
  auto twin = hn::LoadU(tag, twins);
  auto error = hn::Sub(hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, Tag>(), values)), twin);
  if constexpr (summed == Summed::below_limit) {
    const auto is_below = hn::Lt(hn::Abs(twin), hn::Set(tag, limit));
    twin = hn::IfThenElseZero(is_below, twin);
    error = hn::IfThenElseZero(is_below, error);
    sums.other = hn::Add(sums.other, hn::IfThenElseZero(is_below, hn::Set(tag, 1)));
  } else if constexpr (summed == Summed::relative_too) {
    const auto relative = hn::Abs(hn::Div(error, twin));
    const auto counts = hn::Lt(relative, hn::Set(tag, greatest_relative_error));
    sums.other = hn::Add(sums.other, hn::IfThenElseZero(counts, hn::Min(relative, hn::Set(tag, 1))));
  }
  sums.errors = hn::MulAdd(error, error, sums.errors);
  sums.twins = hn::MulAdd(twin, twin, sums.twins);
}

template <Summed summed>
HWY_INLINE ErrorSums sum_errors(const float* values, const double* twins, std::int64_t count, double limit) {
  LaneSums<Wide> sums[runs];
  std::int64_t at = 0;
  while (at + runs * wide_lanes <= count) {
    for (std::int64_t i = 0; i < runs; ++i, at += wide_lanes)
      add_errors_at<summed>(values + at, twins + at, limit, sums[i]);
  }
  for (; at + wide_lanes <= count; at += wide_lanes)
    add_errors_at<summed>(values + at, twins + at, limit, sums[0]);
  LaneSums<hn::CappedTag<double, 1>> tail;
  for (; at < count; ++at) add_errors_at<summed>(values + at, twins + at, limit, tail);
  for (std::int64_t i = 1; i < runs; ++i) {
    sums[0].errors = hn::Add(sums[0].errors, sums[i].errors);
    sums[0].twins = hn::Add(sums[0].twins, sums[i].twins);
    sums[0].other = hn::Add(sums[0].other, sums[i].other);
  }
  const double other = summed == Summed::squares ? 0 : total_of(sums[0].other) + hn::GetLane(tail.other);
  return {total_of(sums[0].errors) + hn::GetLane(tail.errors),
          total_of(sums[0].twins) + hn::GetLane(tail.twins), summed == Summed::relative_too ? other : 0,
          summed == Summed::below_limit ? other : static_cast<double>(count)};
}

ErrorSums sum_all_errors(const float* values, const double* twins, std::int64_t count, bool with_relative) {
  return with_relative ? sum_errors<Summed::relative_too>(values, twins, count, 0)
                       : sum_errors<Summed::squares>(values, twins, count, 0);
}

ErrorSums sum_errors_below(const float* values, const double* twins, std::int64_t count, double limit) {
  return sum_errors<Summed::below_limit>(values, twins, count, limit);
}

/// Each 64-bit word is mixed with a key of its place, and adds that and the product of its halves, as in
/// XXH3.
std::uint64_t sum_words(const std::byte* bytes, std::size_t count, std::size_t first_word) {
  constexpr std::uint64_t step = 0x9E3779B97F4A7C15;
  std::uint64_t total = 0;
  std::size_t word = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<std::uint64_t> words;
  const hn::Repartition<std::uint32_t, decltype(words)> halves;
  const hn::Repartition<std::uint8_t, decltype(words)> octets;
  constexpr std::size_t lanes = hn::MaxLanes(words);
  std::array<std::uint64_t, lanes> first_keys{};
  for (std::size_t lane = 0; lane < lanes; ++lane) first_keys[lane] = step * (first_word + lane + 1);
  auto keys = hn::LoadU(words, first_keys.data());
  auto sums = hn::Zero(words);
  for (; word + lanes <= count / 8; word += lanes) {
    const auto loaded = hn::LoadU(octets, reinterpret_cast<const std::uint8_t*>(bytes) + 8 * word);
    const auto mixed = hn::Xor(hn::BitCast(words, loaded), keys);
    const auto product =
        hn::MulEven(hn::BitCast(halves, mixed), hn::BitCast(halves, hn::ShiftRight<32>(mixed)));
    sums = hn::Add(sums, hn::Add(mixed, product));
    keys = hn::Add(keys, hn::Set(words, step * lanes));
  }
  total = hn::GetLane(hn::SumOfLanes(words, sums));
#endif
  for (; 8 * word < count; ++word) {
    std::uint64_t mixed = 0;
    std::memcpy(&mixed, bytes + 8 * word, std::min<std::size_t>(8, count - 8 * word));
    mixed ^= step * (first_word + word + 1);
    total += mixed + (mixed & 0xFFFFFFFF) * (mixed >> 32U);
  }
  return total;
}

void widen_values(const float* values, double* twins, std::int64_t count) {
  std::int64_t at = 0;
  for (; at + wide_lanes <= count; at += wide_lanes)
    hn::StoreU(load_widened(values + at), Wide(), twins + at);
  for (; at < count; ++at) twins[at] = values[at];
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(add_outputs);
HWY_EXPORT(sum_all_errors);
HWY_EXPORT(sum_errors_below);
HWY_EXPORT(sum_words);
HWY_EXPORT(widen_values);

void add_twin_product(const TwinProduct& product, int threads) {
  // Threads get whole vectors of any target, so that their number doesn't change the sums.
  constexpr std::int64_t block = 32;
  const Team team(Team::worth(product.rows * product.inputs * product.outputs, threads));
  team.for_each_range((product.outputs + block - 1) / block, [&](std::int64_t begin, std::int64_t end) {
    HWY_DYNAMIC_DISPATCH(add_outputs)(product, begin * block, std::min(end * block, product.outputs));
  });
}

ErrorSums twin_error_sums(const float* values, const double* twins, std::int64_t count, bool with_relative) {
  return HWY_DYNAMIC_DISPATCH(sum_all_errors)(values, twins, count, with_relative);
}

ErrorSums twin_error_sums_below(const float* values, const double* twins, std::int64_t count, double limit) {
  return HWY_DYNAMIC_DISPATCH(sum_errors_below)(values, twins, count, limit);
}

std::uint64_t twin_checksum(const std::byte* bytes, std::size_t count, std::size_t offset) {
  return HWY_DYNAMIC_DISPATCH(sum_words)(bytes, count, offset / 8);
}

void widen_to_twins(const float* values, double* twins, std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(widen_values)(values, twins, count);
}

}  // namespace opx::cpu
#endif
