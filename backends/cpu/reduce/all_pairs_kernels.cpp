// These kernels keep the sums of a few rows with a few vectors of columns in registers, as a matrix product
// does. A distance is summed from the differences themselves, so nothing cancels for near points.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/reduce/all_pairs_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <cstring>

#include "backends/cpu/reduce/all_pairs_kernels.hpp"
#include "backends/cpu/reduce/walk-inl.hpp"
#include "backends/formula_id.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR
PairKernels find_pair_kernels(FormulaId /*summation*/, DType /*compute*/) { return {}; }
#else

#include "backends/formulas/reduce/summations.inc"

/// Six rows of two vectors of sums, their operands and a difference fill AVX2's sixteen registers.
constexpr std::int64_t panel_vectors = 2;

template <class F>
constexpr bool is_cosine = std::is_base_of_v<CosineSimilarity, F>;

/// Adds a pair's first term, by a multiply-add where it is a product.
template <class F, class V>
HWY_INLINE V add_term(V sum, V x, V y) {
  if constexpr (std::is_same_v<F, Dot> || is_cosine<F>) {
    return mul_add(x, y, sum);
  } else if constexpr (std::is_same_v<F, Euclidean>) {
    return mul_add(y - x, y - x, sum);
  } else {
    return sum + F::terms(y, x, x).first;
  }
}

/// Sums the squares of `count` vectors that `element(i, p)` gives for each step p. The order is that of the
/// pairs' products, so a TAD's cosine with its equal is exactly 1.
template <class T, std::int64_t count, class Element>
HWY_INLINE std::array<Vector<T>, count> sums_of_squares(std::int64_t depth, const Element& element) {
  std::array<Vector<T>, count> totals{};
  totals.fill(hn::Zero(Tag<T>()));
  for (std::int64_t p = 0; p < depth;) {
    std::array<Vector<T>, count> chains{};
    chains.fill(hn::Zero(Tag<T>()));
    for (const std::int64_t end = std::min(p + pair_chain_length, depth); p < end; ++p) {
#pragma GCC unroll 6
      for (std::int64_t i = 0; i < count; ++i) chains[i] = mul_add(element(i, p), element(i, p), chains[i]);
    }
    for (std::int64_t i = 0; i < count; ++i) totals[i] = totals[i] + chains[i];
  }
  return totals;
}

template <class T>
void sum_squares(const std::byte* panel, std::int64_t depth, std::byte* squares) {
  const auto totals = sums_of_squares<T, panel_vectors>(depth, [&](std::int64_t k, std::int64_t p) HWY_ATTR {
    return hn::Load(Tag<T>(), reinterpret_cast<const T*>(panel) + (p * panel_vectors + k) * lanes_of<T>);
  });
  for (std::int64_t k = 0; k < panel_vectors; ++k)
    hn::Store(totals[k], Tag<T>(), reinterpret_cast<T*>(squares) + k * lanes_of<T>);
}

template <class T>
using StripRows = std::array<const T*, pair_strip_rows>;
template <class T>
using PairSums = std::array<Vector<T>, pair_strip_rows * panel_vectors>;

template <class F, class T>
HWY_INLINE void sum_strip(const StripRows<T>& rows, const T* panel, std::int64_t depth, PairSums<T>& totals) {
  const Tag<T> d;
  for (std::int64_t begin = 0; begin < depth; begin += pair_chain_length) {
    PairSums<T> chains{};
    chains.fill(hn::Zero(d));
    const std::int64_t end = std::min(begin + pair_chain_length, depth);
    for (std::int64_t p = begin; p < end; ++p) {
      const T* const step = panel + p * panel_vectors * lanes_of<T>;
      const std::array columns{in_register(hn::Load(d, step)), in_register(hn::Load(d, step + lanes_of<T>))};
#pragma GCC unroll 12
      for (std::int64_t i = 0; i < pair_strip_rows * panel_vectors; ++i)
        chains[i] =
            add_term<F>(chains[i], hn::Set(d, rows[i / panel_vectors][p]), columns[i % panel_vectors]);
    }
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < pair_strip_rows * panel_vectors; ++i)
      totals[i] = begin == 0 ? chains[i] : totals[i] + chains[i];
  }
}

template <class F, class T>
HWY_FLATTEN PairOutcome sum_pairs(const PairBlock& given) {
  using V = Vector<T>;
  const PairBlock block = given;  // A local copy can't alias the stores.
  const Tag<T> d;
  constexpr std::int64_t panel_columns = panel_vectors * lanes_of<T>;
  const V count = constant<V>(static_cast<double>(block.depth));
  const std::int64_t last_left = (block.columns - 1) / panel_columns * panel_columns;
  const bool is_dense = block.results.pitch == block.columns;
  V check = hn::Zero(d);
  auto suspects = hn::FirstN(d, 0);
  for (std::int64_t top = 0; top < block.rows; top += pair_strip_rows) {
    const std::int64_t height = std::min(pair_strip_rows, block.rows - top);
    StripRows<T> rows;
    for (std::int64_t i = 0; i < pair_strip_rows; ++i) {  // Rows past the end repeat the last row.
      rows[i] = reinterpret_cast<const T*>(block.row_tads.data) +
                (top + std::min(i, height - 1)) * block.row_tads.pitch;
    }
    std::array<V, pair_strip_rows> row_squares{};
    if constexpr (is_cosine<F>) {
      row_squares = sums_of_squares<T, pair_strip_rows>(
          block.depth, [&](std::int64_t i, std::int64_t p) HWY_ATTR { return hn::Set(d, rows[i][p]); });
    }
    for (std::int64_t next = 0; next < block.columns; next += panel_columns) {
      // The last panel comes first, so that its spare lanes may spill into the results that follow a row.
      const std::int64_t left = next == 0 ? last_left : next - panel_columns;
      PairSums<T> totals{};
      sum_strip<F>(rows, reinterpret_cast<const T*>(block.panels) + left * block.depth, block.depth, totals);
      const std::int64_t width = std::min(panel_columns, block.columns - left);
      std::array<V, panel_vectors> column_squares{};
      for (std::int64_t k = 0; is_cosine<F> && k < panel_vectors; ++k)
        column_squares[k] = hn::Load(d, reinterpret_cast<const T*>(block.squares) + left + k * lanes_of<T>);
      for (std::int64_t i = 0; i < height; ++i) {
        // Where the columns are few, a strip is over before the hardware has fetched the next.
        fetch_ahead<128>(rows[i], 2 * pair_strip_rows * block.row_tads.pitch * sizeof(T));
        T* const results = reinterpret_cast<T*>(block.results.data) + (top + i) * block.results.pitch + left;
        std::array<T, panel_columns> last;
        const bool fits = width == panel_columns ||
                          (is_dense && left + panel_columns <= (block.rows - top - i) * block.columns);
        T* const target = fits ? results : last.data();
#pragma GCC unroll 2
        for (std::int64_t k = 0; k < panel_vectors; ++k) {
          const Sums<V> sums{totals[i * panel_vectors + k], row_squares[i], column_squares[k]};
          if constexpr (F::may_leave_range) suspects = either(suspects, F::is_suspect(sums));
          const V answer = F::answer(sums, count, count);
          check = hn::Or(check, answer * hn::Zero(d));  // Only a NaN or Inf makes this NaN.
          hn::StoreU(answer, d, target + k * lanes_of<T>);
        }
        if (!fits) std::memcpy(results, target, static_cast<std::size_t>(width) * sizeof(T));
      }
    }
  }
  return {hn::AllFalse(d, is_nan(check)), !hn::AllFalse(d, suspects)};
}

template <class T>
PairKernels pair_kernels_in(FormulaId summation) {
  constexpr std::int64_t columns = panel_vectors * lanes_of<T>;
  switch (summation) {
    case formula_id<formulas::Dot>: return {sum_pairs<Dot, T>, nullptr, columns};
    case formula_id<formulas::Manhattan>: return {sum_pairs<Manhattan, T>, nullptr, columns};
    case formula_id<formulas::Euclidean>: return {sum_pairs<Euclidean, T>, nullptr, columns};
    case formula_id<formulas::Hamming>: return {sum_pairs<Hamming, T>, nullptr, columns};
    case formula_id<formulas::CosineSimilarity>:
      return {sum_pairs<CosineSimilarity, T>, sum_squares<T>, columns};
    case formula_id<formulas::CosineDistance>: return {sum_pairs<CosineDistance, T>, sum_squares<T>, columns};
    default: return {};
  }
}

PairKernels find_pair_kernels(FormulaId summation, DType compute) {
  return compute == DType::f32 ? pair_kernels_in<float>(summation) : pair_kernels_in<double>(summation);
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_pair_kernels);

PairKernels pair_kernels(FormulaId summation, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_pair_kernels)(summation, compute);
}

}  // namespace opx::cpu
#endif
