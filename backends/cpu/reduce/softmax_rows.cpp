// A row stays in the cache through all the steps of a softmax, so each exponential is taken only once.

#include <atomic>
#include <cmath>

#include "backends/cpu/drivers.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/formula_id.hpp"
#include "backends/softmax_plan.hpp"

namespace opx::cpu {
namespace {

/// Shorter rows don't pay for five calls, and longer ones leave the cache.
constexpr std::int64_t shortest_softmax_row = 64;
constexpr std::int64_t longest_softmax_row = 16384;

template <class T>
T fold_row(const Reducer& reducer, const std::byte* row, std::int64_t columns) {
  T result{};
  reducer.along({row, 0, 1, columns, 0, 1, nullptr, row, 0}, {reinterpret_cast<std::byte*>(&result), 0, 0});
  return result;
}

/// False at the first row whose greatest value isn't finite.
template <class T>
bool softmax_rows(const SoftmaxPlan& plan, std::int64_t begin, std::int64_t end) {
  constexpr DType dtype = dtype_of<T>;
  const Reducer greatest = fold_reducer(Reduction::max, dtype);
  const Reducer total = fold_reducer(Reduction::sum, dtype);
  const MapKernel subtract = formula_kernel(formula_id<formulas::Subtract>, dtype);
  const MapKernel exponential = formula_kernel(formula_id<formulas::Exp>, dtype);
  const MapKernel multiply = formula_kernel(formula_id<formulas::Multiply>, dtype);
  const std::int64_t count = plan.columns;
  const std::int64_t row_bytes = count * size_of(dtype);
  std::byte* const room = scratch(Scratch::x_tile, row_bytes);
  for (std::int64_t row = begin; row < end; ++row) {
    const std::byte* const x = address_of(plan.x) + row * row_bytes;
    std::byte* const z = address_of(plan.z) + row * row_bytes;
    T number = fold_row<T>(greatest, x, count);
    if (!std::isfinite(number)) return false;
    const auto* const y = reinterpret_cast<const std::byte*>(&number);
    subtract({.x = x, .y = y, .z = room, .count = count, .y_repeats = true});
    // The slowest step hides the wait for memory.
    exponential({.x = room, .z = room, .count = count, .fetched = {x + row_bytes, z}});
    number = 1 / fold_row<T>(total, room, count);
    multiply({.x = room, .y = y, .z = z, .count = count, .y_repeats = true});
  }
  return true;
}

}  // namespace

Outcome run_softmax(const SoftmaxPlan& plan, const RunOptions& options) {
  if (plan.columns < shortest_softmax_row || plan.columns > longest_softmax_row) return {.info = 1};
  const auto run = plan.x.dtype == DType::f32 ? softmax_rows<float> : softmax_rows<double>;
  std::atomic<bool> gave_up = false;
  const Team team(Team::worth(2 * plan.rows * plan.columns, options.threads));
  static_cast<void>(team.share(plan.rows, [&](std::int64_t begin, std::int64_t end) {
    if (!run(plan, begin, end)) gave_up = true;
    return Findings();
  }));
  return {.info = gave_up ? 1 : 0};
}

}  // namespace opx::cpu
