// One thread adds all the values of an element, or of a fixed part of them, in the order of their positions.
// The method depends only on the operands, so the bits don't depend on the thread count.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "array/elements/convert.hpp"
#include "backends/cpu/indexing/scatter_kernels.hpp"
#include "backends/cpu/runtime/non_finite.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

/// The columns of a shorter row are added one after another.
constexpr std::int64_t least_scattered_row = 8;
/// Beyond this many, the compensated sums of f64 leave the cache, and then the plain sums of f32.
constexpr std::int64_t most_cached_f64_sums = std::int64_t{1} << 15U;
constexpr std::int64_t most_cached_f32_sums = std::int64_t{1} << 18U;

double float_at(const std::byte* first, std::int64_t offset, DType dtype) {
  switch (dtype) {
    case DType::f16: return widen(reinterpret_cast<const Float16*>(first)[offset]);
    case DType::bf16: return widen(reinterpret_cast<const BFloat16*>(first)[offset]);
    case DType::f32: return reinterpret_cast<const float*>(first)[offset];
    default: return reinterpret_cast<const double*>(first)[offset];
  }
}

/// Whether `RepeatLimit` admits all the indices.
bool indices_seldom_repeat(const std::int64_t* indices, std::int64_t count, std::int64_t extent,
                           bool& has_bad) {
  std::vector<std::int8_t> counts;
  const RepeatLimit limit(counts, count);
#pragma GCC unroll 8
  for (std::int64_t i = 0; i < count; ++i) {
    std::int64_t index = indices[i];
    if (!wrap_into(extent, index)) [[unlikely]] {
      has_bad = true;
      return false;
    }
    if (!limit.admits(index)) [[unlikely]]
      return false;
  }
  return true;
}

class ScatterAdder {
 public:
  ScatterAdder(const ScatterAddPlan& plan, const RunOptions& options)
      : plan_(plan),
        watch_(options.watch),
        team_(Team::worth(plan.count * plan.slice.size, options.threads)),
        indices_(reinterpret_cast<const std::int64_t*>(address_of(plan.indices))) {
    const Axis* first = plan.slice.begin();
    if (plan.slice.rank > 0 && first->extent >= least_scattered_row && first->strides[z_slot] == 1 &&
        plan.values.dtype == plan.z.dtype)
      row_ = *first++;
    for (; first != plan.slice.end(); ++first) lines_.add(*first);
    lines_.first_index = plan.slice.first_index;
  }

  Outcome run() {
    Findings findings = dtypes::floats.has(plan_.z.dtype) ? add_floats() : add_integers();
    return {.findings = std::move(findings), .info = has_bad_index_ ? 1 : 0};
  }

 private:
  [[nodiscard]] ScatterLine line_at(const Odometer& place) const {
    return {address_of(plan_.values) + place.offsets[x_slot] * size_of(plan_.values.dtype), indices_,
            address_of(plan_.z) + place.offsets[z_slot] * size_of(plan_.z.dtype)};
  }

  /// Shares the lines among the threads, as `work(place, findings)`.
  Findings for_each_line(const std::function<void(const Odometer&, Findings&)>& work) {
    return team_.share(lines_.size, [&](std::int64_t begin, std::int64_t end) {
      Findings findings;
      for (Odometer place(lines_, begin); begin < end; ++begin, place.advance()) work(place, findings);
      return findings;
    });
  }

  /// Shares the groups of all lines among the threads, as `work(place, groups, begin, end, findings)`.
  template <class Work>
  Findings for_each_group_range(const Work& work) {
    const std::int64_t count = plan_.count;
    const IndexGroups groups(indices_, 0, count, plan_.extent);
    has_bad_index_ = groups.size() == 0;
    if (has_bad_index_) return {};
    // The tasks are values, since groups may differ greatly in size.
    return team_.share(lines_.size * count, [&](std::int64_t begin, std::int64_t end) {
      Findings findings;
      Odometer place(lines_, begin / count);
      for (std::int64_t first = begin / count * count; first < end; first += count, place.advance())
        work(place, groups, groups.first_after(begin - first), groups.first_after(end - first), findings);
      return findings;
    });
  }

  /// Adds a group's values to one element. This is slow, but is right for every value, and notes findings.
  void add_group(const Odometer& place, const IndexGroups& groups, std::int64_t group, std::int64_t column,
                 Findings& findings) const {
    const ScatterLine line = line_at(place);
    const DType dtype = plan_.z.dtype;
    const std::int64_t offset = groups.index(group) * plan_.z_step + column;
    const double old = float_at(line.z, offset, dtype);
    const auto value_at = [&](std::int64_t position) {
      return float_at(line.values, position * plan_.value_step + column * row_.strides[x_slot],
                      plan_.values.dtype);
    };
    const auto total_at_scale = [&](double scale) {
      double sum = old * scale;
      double excess = 0;
      for (const std::int64_t position : groups.positions(group))
        add_compensated(sum, excess, value_at(position) * scale);
      return (sum - excess) / scale;
    };
    double total = total_at_scale(1);
    WorstValue worst;
    if (!std::isfinite(total)) {
      total = std::isfinite(old) ? 0 : old;
      for (const std::int64_t position : groups.positions(group)) {
        if (const double value = value_at(position); !std::isfinite(value)) {
          total += value;
          worst.take(value);
        }
      }
      if (total == 0) total = total_at_scale(0x1p-64);
    }
    convert_element(&total, DType::f64, line.z + offset * size_of(dtype), dtype);
    const double stored = float_at(line.z, offset, dtype);
    if (std::isfinite(stored) || !watch_.any()) return;
    findings.add({place.index + groups.index(group) * plan_.index_step + column * row_.index_stride,
                  stored,
                  {old, std::nullopt, watch_.overflowed[w_slot] ? std::nullopt : worst.value()}},
                 watch_);
  }

  Findings add_floats() {
    const DType dtype = plan_.z.dtype;
    const ScatterKernels kernels = scatter_kernels(dtype);
    if (row_.extent > 1) {
      if (try_summing_rows(kernels)) return {};
      return for_each_group_range([&](const Odometer& place, const IndexGroups& groups, std::int64_t begin,
                                      std::int64_t end, Findings& findings) {
        const auto leave = [&](std::int64_t group, std::int64_t column) {
          add_group(place, groups, group, column, findings);
        };
        kernels.add_rows(plan_, line_at(place), groups, begin, end, std::cref(leave));
      });
    }
    if (plan_.values.dtype == dtype) {
      const std::int64_t extent = plan_.extent;
      const bool may_add_in_place = kernels.add_in_place != nullptr && plan_.count / 16 <= extent;
      const bool sums_are_cached =
          extent <= (dtype == DType::f64 ? most_cached_f64_sums : most_cached_f32_sums);
      if (extent <= plan_.count && (sums_are_cached || !may_add_in_place)) return add_in_sums(kernels);
      // A copy of a target that is this small costs less than a pass of its own over the indices.
      if (may_add_in_place && lines_.size == 1 && plan_.z_step == 1 && extent / 2 <= plan_.count)
        return try_in_one_pass(kernels) ? Findings() : add_in_sums(kernels);
      bool has_bad = false;
      if (may_add_in_place && indices_seldom_repeat(indices_, plan_.count, plan_.extent, has_bad))
        return add_in_place(kernels);
      if (!has_bad && plan_.extent / 8 <= plan_.count) return add_in_sums(kernels);
    }
    return for_each_group_range([&](const Odometer& place, const IndexGroups& groups, std::int64_t begin,
                                    std::int64_t end, Findings& findings) {
      for (; begin < end; ++begin) add_group(place, groups, begin, 0, findings);
    });
  }

  /// Reads many rows in their own order, if the target is so small that its sums stay in the cache. Returns
  /// false, with nothing written, if it isn't, or at a bad index, a NaN or an Inf.
  bool try_summing_rows(const ScatterKernels& kernels) {
    constexpr std::int64_t most_parts = 8;
    constexpr std::int64_t fewest_rows_for_an_index = 32;
    const std::int64_t size = plan_.extent * row_.extent;
    if (kernels.sum_rows == nullptr || lines_.size > 1 || row_.strides[x_slot] != 1 || size == 0 ||
        size > most_cached_f64_sums)
      return false;
    const std::int64_t parts = std::min(plan_.count / plan_.extent / fewest_rows_for_an_index, most_parts);
    if (parts == 0) return false;
    const ScatterLine line = line_at(Odometer(lines_, 0));
    const std::int64_t pitch = round_up(size, max_vector_bytes);
    const std::shared_ptr<Buffer> memory =
        allocate_host_buffer(static_cast<std::size_t>(parts * pitch) * sizeof(double));
    auto* const sums = reinterpret_cast<double*>(memory->address());
    std::atomic<bool> are_in_range = true;
    team_.for_each_range(parts, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t part = begin; part < end; ++part) {
        std::fill_n(sums + part * pitch, size, -0.0);  // Adding this zero changes no sign.
        if (!kernels.sum_rows(plan_, line, plan_.count * part / parts, plan_.count * (part + 1) / parts,
                              sums + part * pitch))
          are_in_range = false;
      }
    });
    if (!are_in_range) return false;
    for (std::int64_t part = 1; part < parts; ++part) {
      for (std::int64_t i = 0; i < size; ++i) sums[i] += sums[part * pitch + i];
    }
    auto* const z = reinterpret_cast<float*>(line.z);
    for (std::int64_t index = 0; index < plan_.extent; ++index) {
      for (std::int64_t column = 0; column < row_.extent; ++column) {
        double& total = sums[index * row_.extent + column];
        total += z[index * plan_.z_step + column];
        if (!(std::abs(total) <= std::numeric_limits<float>::max())) return false;
      }
    }
    for (std::int64_t index = 0; index < plan_.extent; ++index) {
      std::transform(sums + index * row_.extent, sums + (index + 1) * row_.extent, z + index * plan_.z_step,
                     [](double total) { return static_cast<float>(total); });
    }
    return true;
  }

  Findings add_in_sums(const ScatterKernels& kernels) {
    return for_each_line([&](const Odometer& place, Findings& findings) {
      const std::shared_ptr<Buffer> sums = allocate_host_buffer(
          static_cast<std::size_t>(plan_.extent * doubles_in_a_sum(plan_.z.dtype)) * sizeof(double));
      std::vector<std::int64_t> left;
      if (!kernels.add_in_sums(plan_, line_at(place), reinterpret_cast<double*>(sums->address()), left))
        has_bad_index_ = true;
      if (left.empty()) return;
      const IndexGroups groups(indices_, 0, plan_.count, plan_.extent);
      for (std::int64_t group = 0; group < groups.size(); ++group) {
        if (std::ranges::binary_search(left, groups.index(group)))
          add_group(place, groups, group, 0, findings);
      }
    });
  }

  /// Checks the indices while it adds in place. If that fails, it puts the old elements back and returns
  /// false.
  bool try_in_one_pass(const ScatterKernels& kernels) {
    const ScatterLine line = line_at(Odometer(lines_, 0));
    const auto bytes = static_cast<std::size_t>(plan_.extent * size_of(plan_.z.dtype));
    std::vector<std::int8_t> counts;
    const RepeatLimit limit(counts, plan_.count);
    const std::shared_ptr<Buffer> old = allocate_host_buffer(bytes);
    std::memcpy(old->address(), line.z, bytes);
    if (kernels.add_and_count(plan_, line, limit) == plan_.count) return true;
    std::memcpy(line.z, old->address(), bytes);
    return false;
  }

  Findings add_in_place(const ScatterKernels& kernels) {
    return for_each_line([&](const Odometer& place, Findings& findings) {
      const std::int64_t done = kernels.add_in_place(plan_, line_at(place));
      if (done == plan_.count) return;
      const IndexGroups rest(indices_, done, plan_.count, plan_.extent);
      for (std::int64_t group = 0; group < rest.size(); ++group) add_group(place, rest, group, 0, findings);
    });
  }

  Findings add_integers() {
    has_bad_index_ = has_bad_index(indices_, plan_.count, plan_.extent);
    if (has_bad_index_) return {};
    return for_each_line([&](const Odometer& place, Findings& /*findings*/) {
      switch (size_of(plan_.z.dtype)) {
        case 1: return add_wrapping<std::uint8_t>(line_at(place));
        case 2: return add_wrapping<std::uint16_t>(line_at(place));
        case 4: return add_wrapping<std::uint32_t>(line_at(place));
        default: return add_wrapping<std::uint64_t>(line_at(place));
      }
    });
  }

  template <class T>
  void add_wrapping(const ScatterLine& line) const {
    const std::int64_t count = plan_.count;  // Local copies can't alias the stores.
    const std::int64_t extent = plan_.extent;
    const std::int64_t value_step = plan_.value_step;
    const std::int64_t z_step = plan_.z_step;
    const std::int64_t width = row_.extent;
    const std::int64_t stride = row_.strides[x_slot];
    const std::int64_t* const indices = line.indices;
    const T* const values = reinterpret_cast<const T*>(line.values);
    T* const z = reinterpret_cast<T*>(line.z);
    if (width == 1) {
      const std::int64_t step_bytes = z_step * std::int64_t{sizeof(T)};
      const std::int64_t fetching =
          extent * std::abs(step_bytes) > most_cached_target_bytes ? count - targets_ahead : 0;
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count; ++i) {
        if (i < fetching) fetch_target(z, indices[i + targets_ahead], step_bytes);
        if (std::int64_t index = indices[i]; wrap_into(extent, index))
          z[index * z_step] += values[i * value_step];
      }
      return;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      std::int64_t index = indices[i];
      if (!wrap_into(extent, index)) continue;
      for (std::int64_t column = 0; column < width; ++column)
        z[index * z_step + column] += values[i * value_step + column * stride];
    }
  }

  const ScatterAddPlan& plan_;
  Watch watch_;
  Team team_;
  const std::int64_t* indices_;
  /// The slice is cut into its rows, which may have one element, and the loop over them.
  Axis row_{1, {}, 0};
  Loop lines_;
  std::atomic<bool> has_bad_index_ = false;
};

}  // namespace

template <>
Outcome run(const ScatterAddPlan& plan, const RunOptions& options) {
  return ScatterAdder(plan, options).run();
}

}  // namespace opx::cpu
