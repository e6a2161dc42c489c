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

/// `earlier` is room for the sums of the chains so far.
template <class F, class T>
HWY_INLINE PairSums<T> sum_strip(const StripRows<T>& rows, const T* panel, std::int64_t depth,
                                 PairSums<T>& earlier) {
  const Tag<T> d;
  for (std::int64_t p = 0;;) {
    PairSums<T> chains{};
    chains.fill(hn::Zero(d));
    for (const std::int64_t end = std::min(p + pair_chain_length, depth); p < end; ++p) {
      const T* const step = panel + p * panel_vectors * lanes_of<T>;
      const std::array columns{in_register(hn::Load(d, step)), in_register(hn::Load(d, step + lanes_of<T>))};
#pragma GCC unroll 12
      for (std::int64_t i = 0; i < pair_strip_rows * panel_vectors; ++i)
        chains[i] =
            add_term<F>(chains[i], hn::Set(d, rows[i / panel_vectors][p]), columns[i % panel_vectors]);
    }
    if (p > pair_chain_length) {
#pragma GCC unroll 12
      for (std::int64_t i = 0; i < pair_strip_rows * panel_vectors; ++i) chains[i] = earlier[i] + chains[i];
    }
    if (p == depth) return chains;
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < pair_strip_rows * panel_vectors; ++i) earlier[i] = chains[i];
  }
}

/// What a cosine needs of a TAD, whichever it is paired with. A length of 0 is held as Inf, which gives the
/// cosine of 0 that `CosineSimilarity` defines.
template <class V>
struct PairLength {
  static HWY_INLINE PairLength of(V squares) {
    const V nonzero = select(is_zero(squares), constant<V>(HUGE_VAL), squares);
    return {nonzero, sqrt(nonzero)};
  }

  /// Rounded roots would keep a TAD's cosine with its equal from being 1.
  [[nodiscard]] HWY_INLINE V times(const PairLength& other) const {
    return select(squares == other.squares, squares, root * other.root);
  }

  V squares;
  V root;
};

template <class F, class T>
HWY_FLATTEN PairOutcome sum_pairs(const PairBlock& given) {
  using V = Vector<T>;
  const PairBlock block = given;  // A local copy can't alias the stores.
  const Tag<T> d;
  constexpr std::int64_t panel_columns = panel_vectors * lanes_of<T>;
  const V one = constant<V>(1);
  const V count = constant<V>(static_cast<double>(block.depth));
  const std::int64_t last_left = (block.columns - 1) / panel_columns * panel_columns;
  const bool is_dense = block.results.pitch == block.columns;
  V check = hn::Zero(d);
  // A sum that overflowed makes an answer that isn't finite, so only the least is tested as a suspect.
  V least = one;
  auto suspects = hn::FirstN(d, 0);
  const auto length_of = [&](V squares) HWY_ATTR {
    suspects = either(suspects, may_have_left_range(squares));
    return PairLength<V>::of(squares);
  };
  PairSums<T> earlier{};
  std::array<PairLength<V>, pair_strip_rows> row_lengths{};
  std::array<PairLength<V>, panel_vectors> column_lengths{};
  std::array<T, pair_strip_rows * panel_columns> edge;
  for (std::int64_t top = 0; top < block.rows; top += pair_strip_rows) {
    const std::int64_t height = std::min(pair_strip_rows, block.rows - top);
    StripRows<T> rows;
    for (std::int64_t i = 0; i < pair_strip_rows; ++i) {  // Rows past the end repeat the last row.
      rows[i] = reinterpret_cast<const T*>(block.row_tads.data) +
                (top + std::min(i, height - 1)) * block.row_tads.pitch;
      // Where the columns are few, a strip is over before the hardware has fetched the next.
      fetch_ahead<128>(rows[i], 2 * pair_strip_rows * block.row_tads.pitch * sizeof(T));
    }
    if constexpr (is_cosine<F>) {
      const auto squares = sums_of_squares<T, pair_strip_rows>(
          block.depth, [&](std::int64_t i, std::int64_t p) HWY_ATTR { return hn::Set(d, rows[i][p]); });
      for (std::int64_t i = 0; i < pair_strip_rows; ++i) row_lengths[i] = length_of(squares[i]);
    }
    for (std::int64_t next = 0; next < block.columns; next += panel_columns) {
      // The last panel comes first, so that its spare lanes may spill into the results that follow a row.
      const std::int64_t left = next == 0 ? last_left : next - panel_columns;
      for (std::int64_t k = 0; is_cosine<F> && k < panel_vectors; ++k)
        column_lengths[k] =
            length_of(hn::Load(d, reinterpret_cast<const T*>(block.squares) + left + k * lanes_of<T>));
      const PairSums<T> totals = sum_strip<F>(
          rows, reinterpret_cast<const T*>(block.panels) + left * block.depth, block.depth, earlier);
      const std::int64_t width = std::min(panel_columns, block.columns - left);
      const std::int64_t room = (block.rows - top - (pair_strip_rows - 1)) * block.columns;
      const bool fits =
          height == pair_strip_rows && (width == panel_columns || (is_dense && left + panel_columns <= room));
      T* const results = reinterpret_cast<T*>(block.results.data) + top * block.results.pitch + left;
      T* const target = fits ? results : edge.data();
      const std::int64_t pitch = fits ? block.results.pitch : panel_columns;
#pragma GCC unroll 12
      for (std::int64_t i = 0; i < pair_strip_rows * panel_vectors; ++i) {
        V answer = totals[i];
        if constexpr (is_cosine<F>) {
          answer = answer / row_lengths[i / panel_vectors].times(column_lengths[i % panel_vectors]);
        } else {
          if constexpr (F::may_leave_range) least = hn::Min(least, abs(answer));
          answer = F::answer(Sums<V>{answer}, count, count);
        }
        check = hn::Or(check, answer * hn::Zero(d));  // Only a NaN or Inf makes this NaN.
        if constexpr (is_cosine<F>) answer = hn::Max(hn::Min(answer, one), negate(one));
        if constexpr (std::is_same_v<F, CosineDistance>) answer = one - answer;
        hn::StoreU(answer, d, target + i / panel_vectors * pitch + i % panel_vectors * lanes_of<T>);
      }
      for (std::int64_t i = 0; !fits && i < height; ++i) {
        std::memcpy(results + i * block.results.pitch, &edge[i * panel_columns],
                    static_cast<std::size_t>(width) * sizeof(T));
      }
    }
  }
  return {hn::AllFalse(d, is_nan(check)), !hn::AllFalse(d, either(suspects, may_have_left_range(least)))};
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
