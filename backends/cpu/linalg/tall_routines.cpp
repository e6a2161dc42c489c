#include "backends/cpu/linalg/tall_routines.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/linalg/blas_range.hpp"
#include "backends/cpu/linalg/pairwise_sum.hpp"
#include "backends/cpu/linalg/tall_kernels.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

constexpr std::int64_t fewest_tall_rows = 256;
constexpr std::int64_t most_tall_unknowns = 256;
constexpr std::int64_t most_gram_columns = 128;
/// Threads take rows in multiples of this, which fill the kernels' vectors on every target.
constexpr std::int64_t tall_share_rows = 384;
/// A Gram matrix is the sum of up to this many parts, however many threads share them.
constexpr std::int64_t most_gram_parts = 16;
/// The kernel adds up the blocks of this many rows one by one.
constexpr std::int64_t gram_piece_rows = 4096;

TableRows table_rows(const Matrix& table, std::int64_t begin, std::int64_t end) {
  return {element_at(table, begin, 0),
          {table.row_stride, table.column_stride},
          std::min(end, table.rows) - begin,
          table.columns};
}

/// Returns whether the solutions are all finite.
bool substitute_in_tiles(const BlasPlan& plan, const Team& team, std::atomic<RangeFlags>& flags) {
  const TallKernels& kernels = *tall_kernels(plan.dtype());
  const BlasPlan left = plan.side == Side::left ? plan : plan.transposed();
  const Matrix solved = left.c.transposed();
  const Matrix given = left.start.view.buffer != nullptr ? left.start.transposed() : solved;
  const bool backwards = left.uplo == Uplo::upper;
  TableRows lower = table_rows(left.a, 0, left.a.rows);
  if (backwards) {  // An upper triangle is a lower one, read from its last element.
    lower.first = element_at(left.a, left.a.rows - 1, left.a.rows - 1);
    lower.strides = {-lower.strides.row, -lower.strides.column};
  }
  const std::byte* const triangle = kernels.pack_triangle(lower, plan.unit_diagonal);
  flags |= take_range_flags();

  std::atomic<bool> all_finite = true;
  team.for_each_range(divide_up(solved.rows, tall_share_rows), [&](std::int64_t begin, std::int64_t end) {
    if (!kernels.solve({triangle, backwards, plan.alpha.real(),
                        table_rows(given, begin * tall_share_rows, end * tall_share_rows),
                        table_rows(solved, begin * tall_share_rows, end * tall_share_rows)}))
      all_finite = false;
    flags |= take_range_flags();
  });
  return all_finite;
}

Findings run_tall_trsm(const BlasPlan& plan, Watch watch, int threads) {
  // While `start` holds the right-hand sides, the check scans nothing unless a solution isn't finite.
  const bool keeps_sides = plan.start.view.buffer != nullptr;
  BlasPlan as_given = plan;
  if (keeps_sides) as_given.c = plan.start;
  BlasDependencies dependencies(as_given);
  dependencies.result = {plan.c};
  std::optional<BlasCheck> check;
  if (!keeps_sides) check.emplace(dependencies, 0, watch);

  const RangeGuard guard(plan);
  std::atomic<RangeFlags> flags{0};
  if (substitute_in_tiles(plan, Team(threads), flags) && flags == 0) return {};
  guard.repair(flags, nullptr);
  if (!check) check.emplace(dependencies, 0, watch);
  return check->findings();
}

template <class T>
RangeFlags sum_gram_in_parts(const BlasPlan& plan, const Team& team) {
  const TallKernels& kernels = *tall_kernels(plan.dtype());
  const Matrix table = plan.a.transposed();
  const std::int64_t pitch = round_up(table.columns, max_vector_bytes / sizeof(T));
  const std::int64_t part_rows = round_up(divide_up(table.rows, most_gram_parts), tall_share_rows);
  const std::int64_t parts = divide_up(table.rows, part_rows);
  T* const sums = reinterpret_cast<T*>(scratch(Scratch::partials, parts * pitch * pitch * sizeof(T)));
  std::atomic<RangeFlags> flags{0};
  team.for_each_range(parts, [&](std::int64_t begin, std::int64_t end) {
    const PairwiseSum tree{plan.dtype(), pitch * pitch, gram_piece_rows};
    std::byte* const spare = scratch(Scratch::z_tile, std::max<std::int64_t>(tree.spare_bytes(part_rows), 1));
    for (std::int64_t part = begin; part < end; ++part) {
      tree.run(part * part_rows, std::min((part + 1) * part_rows, table.rows),
               reinterpret_cast<std::byte*>(sums + part * pitch * pitch), spare,
               [&](std::int64_t first, std::int64_t last, std::byte* into) {
                 kernels.gram(table_rows(table, first, last), into, pitch);
               });
    }
    flags |= take_range_flags();
  });

  const Matrix lower = plan.uplo == Uplo::lower ? plan.c : plan.c.transposed();
  T* const c = data_of<T>(lower);
  const auto alpha = static_cast<T>(plan.alpha.real());
  const auto beta = static_cast<T>(plan.beta.real());
  for (std::int64_t i = 0; i < table.columns; ++i) {
    T* const totals = sums + i * pitch;
    for (std::int64_t part = 1; part < parts; ++part) {
      for (std::int64_t j = 0; j <= i; ++j) totals[j] += totals[part * pitch * pitch + j];
    }
    for (std::int64_t j = 0; j <= i; ++j) {
      T& element = c[i * lower.row_stride + j * lower.column_stride];
      element = beta == 0 ? alpha * totals[j] : alpha * totals[j] + beta * element;
      if (plan.mirror) c[j * lower.row_stride + i * lower.column_stride] = element;
    }
  }
  return flags | take_range_flags();
}

Findings run_tall_syrk(const BlasPlan& plan, Watch watch, int threads, void (*call_blas)(const BlasPlan&)) {
  const BlasDependencies dependencies(plan);
  BlasCheck check(dependencies, 0, watch);
  const RangeGuard guard(plan);
  const auto sum = plan.dtype() == DType::f32 ? sum_gram_in_parts<float> : sum_gram_in_parts<double>;
  if (const RangeFlags flags = sum(plan, Team(threads)); flags != 0) {
    const BlasThreads alone(1);
    guard.repair(flags, call_blas);
  }
  return check.findings();
}

}  // namespace

bool is_tall(const BlasPlan& plan) {
  const bool solves = plan.routine == Routine::trsm;
  if (!solves && plan.routine != Routine::syrk) return false;
  const std::int64_t columns = plan.a.rows;
  const std::int64_t rows = !solves ? plan.a.columns : plan.side == Side::left ? plan.c.columns : plan.c.rows;
  return rows >= fewest_tall_rows && columns > 1 &&
         columns <= (solves ? most_tall_unknowns : most_gram_columns) && plan.batch.items == 1 &&
         !plan.only_scales() && DTypeSet{DType::f32, DType::f64}.has(plan.dtype()) &&
         tall_kernels(plan.dtype()) != nullptr;
}

Findings run_tall(const BlasPlan& plan, Watch watch, int threads, void (*call_blas)(const BlasPlan&)) {
  return plan.routine == Routine::trsm ? run_tall_trsm(plan, watch, threads)
                                       : run_tall_syrk(plan, watch, threads, call_blas);
}

}  // namespace opx::cpu
