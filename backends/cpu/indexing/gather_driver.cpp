#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "array/elements/convert.hpp"
#include "backends/cpu/indexing/gather_bits.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/plans/gather.hpp"

namespace opx::cpu {
namespace {

constexpr std::int64_t task_elements = 4096;
/// Below this length, a loop's set-up costs more than its elements.
constexpr std::int64_t short_gathered_row = 8;
/// The elements of a source that is too large to stay in the cache are prefetched, some indices early.
constexpr std::int64_t least_fetched_source_bytes = std::int64_t{6} << 20U;
constexpr std::int64_t indices_fetched_ahead = 48;

const std::int64_t* indices_of(const GatherPlan& plan) {
  return reinterpret_cast<const std::int64_t*>(address_of(plan.indices));
}

/// Returns the index counted from 0, or a negative number if it is out of range.
std::int64_t resolve(std::int64_t index, std::int64_t extent) {
  return index < 0 ? index + extent : index < extent ? index : -1;
}

/// Each step of `line` has an index, and moves `run` elements that lie together on both sides.
template <class T, class Run>
void move_line(const GatherPlan& plan, const Axis& line, Run run, const T* x, const std::int64_t* indices,
               T* z) {
  const std::int64_t extent = plan.extent;  // Local copies can't alias the stores.
  const std::int64_t x_step = plan.x_step;
  const std::int64_t z_step = plan.z_step;
  const auto strides = line.strides;
  const std::size_t bytes = static_cast<std::size_t>(run) * sizeof(T);
  if (z_step == 0 && strides[x_slot] == 0) {
    const bool is_far = extent * std::abs(x_step) * std::int64_t{sizeof(T)} >= least_fetched_source_bytes;
#pragma GCC unroll 2
    for (std::int64_t left = line.extent; left > 0;
         --left, indices += strides[y_slot], z += strides[z_slot]) {
      if (is_far && left > indices_fetched_ahead)
        __builtin_prefetch(x + resolve(indices[indices_fetched_ahead * strides[y_slot]], extent) * x_step);
      const std::int64_t index = *indices;
      if (static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(extent)) [[likely]] {
        std::memcpy(z, x + index * x_step, bytes);
      } else if (resolve(index, extent) >= 0) {
        std::memcpy(z, x + (index + extent) * x_step, bytes);
      }
    }
    return;
  }
  for (std::int64_t i = 0, count = line.extent; i < count; ++i) {
    const std::int64_t index = resolve(indices[i * strides[y_slot]], extent);
    if (index >= 0)
      std::memcpy(z + i * strides[z_slot] + index * z_step, x + i * strides[x_slot] + index * x_step, bytes);
  }
}

/// A copy whose size the compiler knows is a few instructions, rather than a call.
template <class T, std::int64_t known = 2>
void move_runs(const GatherPlan& plan, const Axis& line, std::int64_t run, const T* x,
               const std::int64_t* indices, T* z) {
  if constexpr (known > short_gathered_row) {
    move_line(plan, line, run, x, indices, z);
  } else if (run == known) {
    move_line(plan, line, std::integral_constant<std::int64_t, known>(), x, indices, z);
  } else {
    move_runs<T, (known < 4 ? known + 1 : 2 * known)>(plan, line, run, x, indices, z);
  }
}

/// One index serves all the steps of `line`.
template <class T>
void move_slice(const GatherPlan& plan, const Axis& line, std::int64_t given, const T* x, T* z) {
  const std::int64_t index = resolve(given, plan.extent);
  if (index < 0) return;
  x += index * plan.x_step;
  z += index * plan.z_step;
  const auto strides = line.strides;
#pragma GCC unroll 4
  for (std::int64_t i = 0, count = line.extent; i < count; ++i)
    z[i * strides[z_slot]] = x[i * strides[x_slot]];
}

template <class T>
void move_tile(const GatherPlan& plan, Axis inner, Axis outer, const T* x, const std::int64_t* indices,
               T* z) {
  if (inner.strides[y_slot] == 0 && inner.strides[x_slot] == 1 && inner.strides[z_slot] == 1)
    return move_runs(plan, outer, inner.extent, x, indices, z);
  if (inner.extent < short_gathered_row && outer.extent > inner.extent) std::swap(inner, outer);
  for (std::int64_t i = 0; i < outer.extent; ++i) {
    const T* const from = x + i * outer.strides[x_slot];
    const std::int64_t* const by = indices + i * outer.strides[y_slot];
    T* const to = z + i * outer.strides[z_slot];
    if (inner.strides[y_slot] == 0) {
      move_slice(plan, inner, *by, from, to);
    } else {
      move_line(plan, inner, std::integral_constant<std::int64_t, 1>(), from, by, to);
    }
  }
}

template <class T>
Findings move(const GatherPlan& plan, const Team& team) {
  Loop tasks = plan.loop;
  Cut::ensure_axis(tasks, 1);
  const Cut columns(tasks, 0, task_elements);
  const Cut rows(tasks, 1, task_elements / columns.piece);
  const T* const x = reinterpret_cast<const T*>(address_of(plan.x));
  T* const z = reinterpret_cast<T*>(address_of(plan.z));
  const std::int64_t* const indices = indices_of(plan);
  return team.share(tasks.size, [&](std::int64_t begin, std::int64_t end) {
    for (Odometer task(tasks, begin); begin < end; ++begin, task.advance()) {
      move_tile(plan, {columns.length_at(task), columns.whole.strides, 0},
                {rows.length_at(task), rows.whole.strides, 0}, x + task.offsets[x_slot],
                indices + task.offsets[y_slot], z + task.offsets[z_slot]);
    }
    return Findings();
  });
}

Findings move_any(const GatherPlan& plan, const Team& team) {
  return visit_bits(plan.z.dtype, [&]<class T>(T /*type*/) { return move<T>(plan, team); });
}

/// One thread moves a line's elements in order, so the threads share only an axis that runs across the lines.
Findings put_lines(const GatherPlan& plan, const Team& team) {
  std::size_t shared = plan.loop.rank;
  std::int64_t tasks = 1;
  for (std::size_t axis = 0; axis < plan.loop.rank; ++axis) {
    const Axis& each = plan.loop.axes[axis];
    if (each.strides[w_slot] != 0 || each.extent < std::min<std::int64_t>(tasks, 4 * team.size())) continue;
    shared = axis;
    tasks = each.extent;
  }
  if (shared == plan.loop.rank) return move_any(plan, Team(1));
  return team.share(tasks, [&](std::int64_t begin, std::int64_t end) {
    GatherPlan part = plan;
    Axis& axis = part.loop.axes[shared];
    part.x.offset += begin * axis.strides[x_slot];
    part.indices.offset += begin * axis.strides[y_slot];
    part.z.offset += begin * axis.strides[z_slot];
    axis.extent = end - begin;
    part.loop.size = plan.loop.size / tasks * axis.extent;
    return move_any(part, Team(1));
  });
}

template <class T>
Findings accumulate(const GatherPlan& plan, const Team& team, Watch watch) {
  using Computed = std::conditional_t<Half<T>, float, T>;
  const Axis line = plan.loop.rank > 0 ? plan.loop.axes[0] : Axis{1, {}, 0};
  const T* const x = reinterpret_cast<const T*>(address_of(plan.x));
  T* const z = reinterpret_cast<T*>(address_of(plan.z));
  const std::int64_t* const indices = indices_of(plan);
  const auto alpha = static_cast<Computed>(plan.alpha);
  return team.share(line.extent, [&](std::int64_t begin, std::int64_t end) {
    Findings findings;
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t index = resolve(indices[i * line.strides[y_slot]], plan.extent);
      if (index < 0) continue;
      const auto value = convert<Computed>(x[i * line.strides[x_slot]]);
      const auto old = convert<Computed>(z[index * plan.z_step]);
      const auto stored = convert<double>(z[index * plan.z_step] = convert<T>(alpha * value + old));
      if (!std::isfinite(stored)) findings.add({index, stored, {value, old, {}, plan.alpha}}, watch);
    }
    return findings;
  });
}

/// Sets bit 63 if an index is bad. It has no comparison, so a loop over it is vectorised for any processor.
std::uint64_t fault_of(const GatherPlan& plan, std::uint64_t index) {
  return (index - static_cast<std::uint64_t>(plan.lowest)) |
         (static_cast<std::uint64_t>(plan.extent - 1) - index);
}

bool any_bad(const GatherPlan& plan, std::int64_t begin, std::int64_t end) {
  const auto* const indices = reinterpret_cast<const std::uint64_t*>(indices_of(plan));
  std::uint64_t faults = 0;
  for (std::int64_t i = begin; i < end; ++i) faults |= fault_of(plan, indices[i]);
  if (plan.rising) {
    for (std::int64_t i = std::max<std::int64_t>(begin, 1); i < end; ++i)
      faults |= indices[i] - indices[i - 1] - 1;
  }
  return faults >> 63U != 0;
}

Findings check(const GatherPlan& plan, const Team& team) {
  const std::int64_t size = plan.loop.size;
  std::atomic<std::int64_t> first_bad = size;
  Findings none = team.share(size, [&](std::int64_t begin, std::int64_t end) {
    while (begin < end && !any_bad(plan, begin, std::min(begin + task_elements, end))) begin += task_elements;
    while (begin < end && !any_bad(plan, begin, begin + 1)) ++begin;
    std::int64_t known = first_bad;
    while (begin < std::min(end, known) && !first_bad.compare_exchange_weak(known, begin)) {
    }
    return Findings();
  });
  *reinterpret_cast<std::int64_t*>(address_of(plan.z)) = size - first_bad;
  return none;
}

Findings run(const GatherPlan& plan, const Team& team, Watch watch) {
  if (plan.kind == GatherKind::check) return check(plan, team);
  if (plan.kind == GatherKind::move) return move_any(plan, team);
  if (plan.kind == GatherKind::put) return put_lines(plan, team);
  switch (plan.z.dtype) {
    case DType::f16: return accumulate<Float16>(plan, team, watch);
    case DType::bf16: return accumulate<BFloat16>(plan, team, watch);
    case DType::f32: return accumulate<float>(plan, team, watch);
    default: return accumulate<double>(plan, team, watch);
  }
}

}  // namespace

template <>
Outcome run(const GatherPlan& plan, const RunOptions& options) {
  return {.findings = run(plan, Team(Team::worth(plan.loop.size, options.threads)), options.watch)};
}

}  // namespace opx::cpu
