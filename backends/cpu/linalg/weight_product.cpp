#include "backends/cpu/linalg/weight_product.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <new>

#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/linalg/widened_matrix.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// With no more rows than this, a product's speed is that at which memory gives the weight.
constexpr std::int64_t memory_bound_rows = 8;
/// With more rows than this, BLAS is about as fast in f64.
constexpr std::int64_t most_f64_rows = 64;

bool has_compute_rows(const Matrix& matrix) {
  return !dtypes::halves.has(matrix.view.dtype) && (matrix.column_stride == 1 || matrix.columns == 1);
}

/// Whether the weight is a, so that the transposed equation has it on the right.
bool has_weight_in_a(const BlasPlan& plan) {
  if (plan.a.view.dtype != plan.b.view.dtype) return plan.b.view.dtype == DType::f32;
  if (plan.has_halves() || std::min(plan.c.rows, plan.c.columns) <= memory_bound_rows)
    return plan.c.rows > plan.c.columns;
  return plan.order == Order::f;
}

/// Returns the most threads that can share out the terms. Threads that shared out short rows by columns would
/// defeat the prefetcher. The tree of pieces ignores how many threads there are, so the bits do too.
std::int64_t most_depth_parts(const BlockedProduct& product, ProductMethod method) {
  const bool has_few_dots = method == ProductMethod::dots && product.columns < 32;
  if (method != ProductMethod::row_sums && method != ProductMethod::short_row_sums && !has_few_dots) return 1;
  constexpr std::int64_t least_bytes = std::int64_t{1} << 19U;
  constexpr std::int64_t most_sums = std::int64_t{1} << 15U;
  const std::int64_t most =
      std::min({product.depth * product.columns * size_of(product.b.dtype) / least_bytes,
                most_sums / (product.rows * product.columns), product.depth / 96});
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp<std::int64_t>(most, 1, 16))));
}

}  // namespace

RightFactor as_right_factor(const Matrix& matrix) {
  const bool by_columns = matrix.column_major();
  return {address_of(matrix.view), matrix.view.dtype, by_columns,
          (by_columns ? matrix : matrix.transposed()).leading_dimension()};
}

std::optional<WeightProduct> WeightProduct::of(const BlasPlan& plan) {
  if (plan.routine != Routine::gemm || !dtypes::floats.has(plan.dtype()) || plan.only_scales() ||
      !(std::abs(plan.alpha.real()) <= largest_alpha))
    return std::nullopt;
  const WeightProduct product(plan, has_weight_in_a(plan));
  return product.is_faster_than_blas() ? std::optional(product) : std::nullopt;
}

WeightProduct::WeightProduct(const BlasPlan& plan, bool is_turned)
    : plan_(&plan),
      is_turned_(is_turned),
      a_(is_turned ? plan.b.transposed() : plan.a),
      b_(is_turned ? plan.a.transposed() : plan.b),
      c_(is_turned ? plan.c.transposed() : plan.c),
      kernels_(&product_kernels(b_.view.dtype)) {}

bool WeightProduct::is_faster_than_blas() const {
  const std::int64_t rows = c_.rows;
  const std::int64_t shorter = std::min(b_.rows, b_.columns);
  const bool has_halves = plan_->has_halves();
  if (kernels_->panel_columns == 0 || (!kernels_->rivals_blas && rows > 24)) return false;
  const bool copies_pay = plan_->batch.items == 1 && plan_->dtype() != DType::f64 &&
                          (has_halves ? rows <= 64 : rows <= memory_bound_rows && shorter >= 256);
  if ((copies_a() || copies_c()) && !copies_pay) return false;
  if (std::min(rows, shorter) >= 1024) return false;
  // BLAS can take 16-bit floats only as a widened copy.
  if (has_halves) return true;
  if (rows == 1 && kernels_->rivals_blas) {
    const BlockedProduct product = first_item(a_, c_);
    return product.beats_gemv(product.best_method(*kernels_));
  }
  // BLAS's gemv packs nothing, so it is behind only where it has to wait for memory.
  if (rows == 1) return shorter >= 64 && b_.rows * b_.columns >= std::int64_t{1} << 17U;
  if (plan_->dtype() == DType::f64 && rows > most_f64_rows) return false;
  const bool fills_panels = 5 * b_.columns >= 4 * round_up(b_.columns, kernels_->panel_columns);
  return fills_panels && shorter >= 16 && std::max({rows, b_.rows, b_.columns}) > 32;
}

bool WeightProduct::copies_a() const { return !has_compute_rows(a_); }

bool WeightProduct::copies_c() const { return !has_compute_rows(c_) || plan_->beta != 0.0; }

BlockedProduct WeightProduct::first_item(const Matrix& a, const Matrix& c) const {
  return {address_of(a.view), row_pitch(a), as_right_factor(b_), address_of(c.view), row_pitch(c), c.rows,
          c.columns,          a.columns,    plan_->alpha.real()};
}

bool WeightProduct::try_run(int threads, const std::byte* bias, MapKernel activation) const try {
  const Widened wide_a(a_, Order::c, copies_a());
  const Widened wide_c(c_, Order::c, copies_c());
  const Matrix a = wide_a.of(a_);
  const Matrix c = wide_c.of(c_, false);
  BlockedProduct first = first_item(a, c);
  first.bias = bias;
  first.activation = activation;
  if (!share(first, threads)) return false;
  if ((plan_->beta != 0.0 || dtypes::halves.has(c_.view.dtype)) && !add_start(data_of<float>(c)))
    return false;
  wide_c.write_back(c_);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

bool WeightProduct::share(const BlockedProduct& first, int threads) const {
  const std::int64_t items = plan_->batch.items;
  const ProductMethod method = first.best_method(*kernels_);
  const double work = static_cast<double>(items * first.columns) * static_cast<double>(first.depth) *
                      static_cast<double>(std::max(first.rows, memory_bound_rows));
  const Team team(Team::worth(static_cast<std::int64_t>(std::min(work / 8, 1e15)), threads));

  // Each item is cut into parts of its depth, and each of those into a grid of windows.
  const std::int64_t size = team.size();
  const std::int64_t most_parts = items == 1 ? most_depth_parts(first, method) : 1;
  const std::int64_t pieces = std::max(most_parts, first.fewest_pieces(method));
  // A thread that takes a whole branch of the tree keeps its sums in the cache.
  const std::int64_t parts = most_parts % size == 0 ? size : most_parts;
  const bool has_enough_tasks = items * parts % size == 0 || items * parts >= 4 * size;
  const std::int64_t windows = has_enough_tasks || method == ProductMethod::short_row_sums ? 1 : size;
  // Each window packs its own columns of b, which takes as long as a few rows do.
  std::int64_t down =
      std::clamp<std::int64_t>(std::max(first.rows / 192, first.rows / (2 * first.columns)), 1, windows);
  while (windows % down != 0) --down;
  const std::int64_t across = windows / down;
  const std::int64_t part_bytes = first.rows * first.columns * first.size();
  std::byte* const sums = parts > 1 ? scratch(Scratch::partials, parts * part_bytes) : nullptr;

  std::atomic<bool> is_finite = true;
  team.for_each_range(items * parts * windows, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end && is_finite.load(std::memory_order_relaxed); ++task) {
      const std::int64_t whole = task / windows;
      BlockedProduct one = first;
      if (parts > 1) {
        one = {first.a,       first.a_pitch, first.b,       sums + whole * part_bytes,
               first.columns, first.rows,    first.columns, first.depth};
      } else {
        one.a += whole * a_.item_stride * first.size();
        one.b.data += whole * b_.item_stride * size_of(b_.view.dtype);
        one.c += whole * c_.item_stride * first.size();
      }
      if (windows > 1) {
        const std::int64_t row = task % windows / across;
        const std::int64_t column = task % across;
        const std::int64_t top = piece_start(row, down, one.rows, strip_rows);
        const std::int64_t bottom = piece_start(row + 1, down, one.rows, strip_rows);
        const std::int64_t left = piece_start(column, across, one.columns, kernels_->panel_columns);
        const std::int64_t right = piece_start(column + 1, across, one.columns, kernels_->panel_columns);
        if (top == bottom || left == right) continue;
        one = one.window(top, bottom, left, right);
      }
      const std::int64_t part = whole % parts;
      const TermPieces branch{part * pieces / parts, (part + 1) * pieces / parts, pieces};
      if (!(most_parts > 1 ? one.run(method, *kernels_, branch) : one.run(method, *kernels_)))
        is_finite = false;
    }
  });
  return is_finite && (parts == 1 || first.finish_from(sums, parts, *kernels_));
}

bool WeightProduct::add_start(float* sums) const {
  const std::int64_t count = c_.rows * c_.columns;
  if (plan_->beta != 0.0) {
    const Widened start(c_, Order::c, true);
    const float* const old = data_of<float>(start.of(c_));
    const double beta = plan_->beta.real();
    for (std::int64_t i = 0; i < count; ++i) sums[i] = static_cast<float>(sums[i] + beta * old[i]);
  }
  // Each limit is the least value that rounds to Inf.
  const float limit = c_.view.dtype == DType::f16    ? 65520.0F
                      : c_.view.dtype == DType::bf16 ? 0x1.ffp127F
                                                     : HUGE_VALF;
  return std::count_if(sums, sums + count, [limit](float sum) { return std::abs(sum) < limit; }) == count;
}

}  // namespace opx::cpu
