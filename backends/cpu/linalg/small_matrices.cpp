#include "backends/cpu/linalg/small_matrices.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <memory>
#include <new>
#include <utility>

#include "backends/cpu/linalg/blocked_product_kernels.hpp"
#include "backends/cpu/linalg/range_flags.hpp"
#include "backends/cpu/linalg/small_kernels.hpp"
#include "backends/cpu/runtime/kernels.hpp"
#include "backends/cpu/runtime/split_results.hpp"
#include "backends/cpu/runtime/threads.hpp"

namespace opx::cpu {
namespace {

/// What decides how a batch is shared among threads.
struct SmallBatch {
  DType dtype;
  std::int64_t items;
  /// An item takes about as long as adding this many elements in the cache.
  std::int64_t work_of_one;
  /// Whole groups make each item's neighbours, and so the verdict, the same on any thread count.
  std::int64_t group;
  const std::byte* a;
  const std::byte* b;
  const std::byte* result;
};

/// Shares the items among threads, as calls of `work(begin, end)`, and returns whether all gave true.
template <class Work>
[[gnu::noinline]] bool share_small_items(const SmallBatch& batch, int threads, const Work& work) {
  const std::int64_t groups = batch.items / batch.group;
  const auto allowed = static_cast<int>(std::min<std::int64_t>(groups, threads));
  if (allowed <= 1) return work(0, batch.items);
  constexpr std::int64_t plenty = std::int64_t{1} << 32;
  const std::int64_t elements = std::min(batch.items, plenty) * batch.work_of_one;
  // A batch takes threads sooner than other ops do, since the ops that read its result follow it onto them.
  constexpr std::int64_t eagerness = 4;
  const int usual = Team::worth(elements, allowed);
  const int eager = Team::worth(eagerness * elements, allowed);
  SplitResults& split = split_results();
  const int wanted =
      std::max(eager, split.team_for(batch.a, batch.b, elements * size_of(batch.dtype), allowed));
  const bool is_short = wanted > usual;
  const auto start = is_short ? SplitResults::Clock::now() : SplitResults::Clock::time_point();
  const Team team(is_short && !split.is_paused(start) ? wanted : usual);
  std::atomic<bool> is_done{true};
  team.for_each_range(groups, [&](std::int64_t begin, std::int64_t end) {
    if (!work(begin * batch.group, end == groups ? batch.items : end * batch.group)) is_done = false;
  });
  if (eager > 1 && team.size() > 1) {
    split.note_leader(batch.result, team.size());
  } else {
    split.note_follower(batch.result, team.size());
  }
  if (team.size() > usual) split.note_time(start, SplitResults::Clock::now());
  return is_done;
}

/// A dense stand-in for a result that must stay as it is until the kernel has succeeded.
class StagedResult {
 public:
  StagedResult(const SmallMatrix& result, DType dtype, std::int64_t items, SmallPart part)
      : result_(result), dtype_(dtype), items_(items), part_(part) {
    const std::int64_t size = result.rows * result.columns;
    const auto bytes = static_cast<std::size_t>(items * size * size_of(dtype));
    if (bytes > room_.size()) memory_ = allocate_host_buffer(bytes);
    matrix = {
        memory_ ? memory_->address() : room_.data(), result.rows, result.columns, result.columns, 1, size};
  }
  StagedResult(const StagedResult&) = delete;
  StagedResult& operator=(const StagedResult&) = delete;
  ~StagedResult() = default;

  /// Adds a multiple of what the result holds, and returns whether the sum is finite.
  [[nodiscard]] bool add_result(double factor) const {
    for_each_pair([factor]<class T>(T& staged, const T& old) { staged += static_cast<T>(factor) * old; });
    return !has_nonfinite(matrix.data, items_ * matrix.item_stride, dtype_);
  }
  void commit() const {
    for_each_pair([]<class T>(const T& staged, T& result) { result = staged; });
  }

  SmallMatrix matrix;

 private:
  template <class Visitor>
  void for_each_pair(const Visitor& visit) const {
    dtype_ == DType::f32 ? for_each_pair_of<float>(visit) : for_each_pair_of<double>(visit);
  }

  template <class T, class Visitor>
  void for_each_pair_of(const Visitor& visit) const {
    for (std::int64_t item = 0; item < items_; ++item) {
      for (std::int64_t i = 0; i < matrix.rows; ++i) {
        T* const __restrict staged = matrix.item<T>(item) + i * matrix.columns;
        T* const __restrict result = result_.item<T>(item) + i * result_.row_stride;
        const std::int64_t end = part_ == SmallPart::lower ? i + 1 : matrix.columns;
        for (std::int64_t j = part_ == SmallPart::upper ? i : 0; j < end; ++j)
          visit(staged[j], result[j * result_.column_stride]);
      }
    }
  }

  SmallMatrix result_;
  DType dtype_;
  std::int64_t items_;
  SmallPart part_;
  std::shared_ptr<Buffer> memory_;
  alignas(max_vector_bytes) std::array<std::byte, sizeof(double) * max_small_order * max_small_order> room_;
};

/// Whether the kernels are faster on the transposed equation. They run along the rows of b and c.
bool is_better_transposed(const SmallProduct& product) {
  const SmallMatrix& c = product.c;
  // Packing costs as much as a product with a vector, unless many items share what is packed.
  const auto is_shared = [&](const SmallMatrix& matrix) {
    return product.items > 1 && matrix.item_stride == 0;
  };
  if (c.columns == 1) return c.row_stride == 1 && (product.a.row_stride == 1 || is_shared(product.a));
  if (c.rows == 1) return c.column_stride != 1 || !(product.b.column_stride == 1 || is_shared(product.b));
  return c.column_stride != 1 && c.row_stride == 1;
}

/// Items that share their b are one taller product, if all their rows are evenly spaced.
void stack_small_items(SmallProduct& product) {
  SmallMatrix& a = product.a;
  SmallMatrix& c = product.c;
  if (product.b.item_stride != 0) return;
  if (c.rows == 1) {
    a.row_stride = a.item_stride;
    c.row_stride = c.item_stride;
  }
  if (a.item_stride != a.rows * a.row_stride || c.item_stride != c.rows * c.row_stride) return;
  a.rows = c.rows *= std::exchange(product.items, 1);
}

bool multiply_small_items(const SmallProduct& product, std::int64_t begin, std::int64_t end) {
  // A chunk's a stays in the cache while the kernels go through c's columns.
  const std::int64_t b_size = product.b.item_stride != 0 ? product.b.rows * product.b.columns : 0;
  const std::int64_t most_items = max_chunk_size / std::max(product.a.rows * product.a.columns, b_size);
  for (std::int64_t first = begin; first < end; first += most_items) {
    SmallProduct chunk = product;
    for (SmallMatrix* const matrix : {&chunk.a, &chunk.b, &chunk.c})
      matrix->data += first * matrix->item_stride * size_of(product.dtype);
    chunk.items = std::min(most_items, end - first);
    stack_small_items(chunk);
    if (!multiply_shallow_chunk(chunk)) return false;
  }
  return true;
}

[[gnu::noinline]] bool multiply_small_batch(const SmallProduct& product, int threads) {
  const std::int64_t size = product.c.rows * product.c.columns;
  return share_small_items({product.dtype, product.items, size + size * product.a.columns / 8,
                            max_small_group, product.a.data, product.b.data, product.c.data},
                           threads, [&](std::int64_t begin, std::int64_t end) {
                             return multiply_small_items(product, begin, end);
                           });
}

bool multiply_into_rows(SmallProduct& product, int threads) {
  return product.items == 1 ? multiply_small_chunk(product) : multiply_small_batch(product, threads);
}

[[gnu::noinline]] bool multiply_staged(SmallProduct& product, int threads) try {
  const StagedResult staged(product.c, product.dtype, product.items, product.part);
  product.c = staged.matrix;
  if (!multiply_into_rows(product, threads) || (product.beta != 0 && !staged.add_result(product.beta)))
    return false;
  staged.commit();
  return true;
} catch (const std::bad_alloc&) {
  return false;  // The general path needs less room.
}

using SystemKernel = bool (*)(const SmallSystem& system, std::int64_t begin, std::int64_t end);

bool solve_in_range(SystemKernel kernel, const SmallSystem& system, std::int64_t begin, std::int64_t end) {
  take_range_flags();
  return kernel(system, begin, end) && take_range_flags() == 0;
}

[[gnu::noinline]] bool solve_several(const SmallSystem& system, int threads) {
  const auto solve = [&](SystemKernel kernel, std::int64_t work_of_one, std::int64_t group) {
    return share_small_items(
        {system.dtype, system.items, work_of_one, group, system.a.data, system.b.data, system.x.data},
        threads,
        [&](std::int64_t begin, std::int64_t end) { return solve_in_range(kernel, system, begin, end); });
  };
  const std::int64_t n = system.a.rows;
  const std::int64_t work = n * n * (n + system.x.columns);
  if (n > max_small_order) return solve(solve_medium_items, work / 8, 1);
  if (system.items >= max_small_group && n >= 2 && n <= max_tiny_order) {
    if (solve(solve_tiny_items, n * n + 3 * system.x.rows * system.x.columns, max_small_group)) return true;
    // A product of cofactors may leave the range where elimination doesn't.
    if (system.routine != SmallRoutine::det && system.routine != SmallRoutine::inverse) return false;
  }
  return solve(solve_small_items, work, max_small_group);
}

bool solve_small_batch(const SmallSystem& system, int threads) {
  if (system.items > 1) return solve_several(system, threads);
  return system.a.rows > max_small_order ? solve_in_range(solve_medium_items, system, 0, 1)
                                         : solve_in_range(solve_small_items, system, 0, 1);
}

[[gnu::noinline]] bool solve_staged(SmallSystem system, int threads) {
  const StagedResult staged(system.x, system.dtype, system.items, SmallPart::whole);
  system.x = staged.matrix;
  if (!solve_small_batch(system, threads)) return false;
  staged.commit();
  return true;
}

}  // namespace

bool try_small_product(SmallProduct& product, int threads) {
  // With alpha = 0 the operands must not be read.
  if (product.alpha == 0 || !(std::abs(product.alpha) <= largest_alpha)) return false;
  if (is_better_transposed(product)) {
    const SmallMatrix a = product.a;
    product.a = product.b.transposed();
    product.b = a.transposed();
    product.c = product.c.transposed();
    if (product.part != SmallPart::whole)
      product.part = product.part == SmallPart::lower ? SmallPart::upper : SmallPart::lower;
  }
  const bool is_direct = product.beta == 0 && !product.overlaps && product.part == SmallPart::whole &&
                         product.c.column_stride == 1;
  return is_direct ? multiply_into_rows(product, threads) : multiply_staged(product, threads);
}

bool try_small_system(const SmallSystem& system, int threads) {
  // The kernels factorise each item, where the general path factorises a shared matrix once.
  constexpr std::int64_t largest_repeated_order = 12;
  const bool repeats_much = system.routine == SmallRoutine::solve && system.a.item_stride == 0 &&
                            system.items > max_small_group && system.a.rows > largest_repeated_order;
  if (system.alpha == 0 || repeats_much) return false;
  return system.overlaps ? solve_staged(system, threads) : solve_small_batch(system, threads);
}

}  // namespace opx::cpu
