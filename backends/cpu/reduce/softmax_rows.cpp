// A row stays in the cache through all the steps of a softmax, so each exponential is taken only once.

#include "backends/cpu/reduce/softmax_rows.hpp"

#include <atomic>
#include <cmath>

#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/formula_id.hpp"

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

/// Returns false at the first row whose greatest value isn't finite.
template <class T>
bool softmax_rows(const View& input, const View& result, std::int64_t count, std::int64_t begin,
                  std::int64_t end) {
  constexpr DType dtype = dtype_of<T>;
  const Reducer greatest = fold_reducer(Reduction::max, dtype);
  const Reducer total = fold_reducer(Reduction::sum, dtype);
  const MapKernel subtract = formula_kernel(formula_id<formulas::Subtract>, dtype);
  const MapKernel exponential = formula_kernel(formula_id<formulas::Exp>, dtype);
  const MapKernel multiply = formula_kernel(formula_id<formulas::Multiply>, dtype);
  const std::int64_t row_bytes = count * size_of(dtype);
  std::byte* const storage = scratch(Scratch::x_tile, row_bytes);
  for (std::int64_t row = begin; row < end; ++row) {
    const std::byte* const x = address_of(input) + row * row_bytes;
    std::byte* const z = address_of(result) + row * row_bytes;
    T number = fold_row<T>(greatest, x, count);
    if (!std::isfinite(number)) return false;
    const auto* const y = reinterpret_cast<const std::byte*>(&number);
    subtract({.x = x, .y = y, .z = storage, .count = count, .y_repeats = true});
    // The slowest step hides the wait for memory.
    exponential({.x = storage, .z = storage, .count = count, .fetched = {x + row_bytes, z}});
    number = 1 / fold_row<T>(total, storage, count);
    multiply({.x = storage, .y = y, .z = z, .count = count, .y_repeats = true});
  }
  return true;
}

}  // namespace

bool try_softmax_rows(const View& x, const View& z, std::int64_t rows, std::int64_t columns, int threads) {
  if (columns < shortest_softmax_row || columns > longest_softmax_row) return false;
  const auto run_rows = x.dtype == DType::f32 ? softmax_rows<float> : softmax_rows<double>;
  std::atomic<bool> gave_up = false;
  const Team team(Team::worth(2 * rows * columns, threads));
  team.for_each_range(rows, [&](std::int64_t begin, std::int64_t end) {
    if (!run_rows(x, z, columns, begin, end)) gave_up = true;
  });
  return !gave_up;
}

}  // namespace opx::cpu
