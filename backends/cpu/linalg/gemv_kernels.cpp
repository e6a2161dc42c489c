// These kernels multiply a vector by a matrix whose lines are so short that their ends take much of the time.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/gemv_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "backends/cpu/linalg/gemv_kernels.hpp"
#include "backends/cpu/runtime/fetch.hpp"
#include "support/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_AVX3
const GemvKernels* find_gemv_kernels(DType /*dtype*/) { return nullptr; }
#else

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
constexpr std::int64_t lanes = gemv_vector_bytes / sizeof(T);
template <class T>
using Tag = hn::FixedTag<T, lanes<T> >;
template <class T>
using Vector = hn::Vec<Tag<T> >;

/// This many sums hide the latency of a multiply-add.
constexpr std::int64_t group = 8;

/// Adds up each half of `lanes / 2` vectors. Each half of the result has the sums of those halves.
template <class T>
HWY_INLINE Vector<T> sums_of_halves(const Vector<T>* v) {
  const Tag<T> d;
  const Vector<T> front = hn::InterleaveLower(d, v[0], v[1]) + hn::InterleaveUpper(d, v[0], v[1]);
  if constexpr (lanes<T> == 4) {
    return front;
  } else {
    const Tag<double> pairs;
    const auto first = hn::BitCast(pairs, front);
    const auto second =
        hn::BitCast(pairs, hn::InterleaveLower(d, v[2], v[3]) + hn::InterleaveUpper(d, v[2], v[3]));
    return hn::BitCast(d, hn::InterleaveLower(pairs, first, second)) +
           hn::BitCast(d, hn::InterleaveUpper(pairs, first, second));
  }
}

template <class T>
HWY_INLINE void store_sums_of_lanes(const std::array<Vector<T>, group>& sums, T* c) {
  const Tag<T> d;
#pragma GCC unroll 2
  for (std::int64_t j = 0; j < group; j += lanes<T>) {
    const Vector<T> front = sums_of_halves<T>(&sums[j]);
    const Vector<T> back = sums_of_halves<T>(&sums[j + lanes<T> / 2]);
    hn::StoreU(hn::ConcatUpperLower(d, back, front) + hn::ConcatLowerUpper(d, back, front), d, c + j);
  }
}

/// Takes whole groups of dense columns that are shorter than a vector. A load goes on into the next columns,
/// where it meets the zeros that pad `a`.
template <class T>
HWY_NOINLINE void dot_short_columns(const T* a, const T* b, std::int64_t depth, std::int64_t columns, T* c) {
  const Tag<T> d;
  constexpr std::int64_t half_lanes = lanes<T> / 2;
  if (depth <= half_lanes) {
    const hn::Half<Tag<T> > half;
    const Vector<T> factor = hn::LoadDup128(d, a);
    for (std::int64_t left = 0; left < columns; left += lanes<T>, b += lanes<T> * depth) {
      fetch_ahead<2 * gemv_vector_bytes>(b);
      std::array<Vector<T>, half_lanes> terms;
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < half_lanes; ++j)
        terms[j] = factor * hn::Combine(d, hn::LoadU(half, b + (j + half_lanes) * depth),
                                        hn::LoadU(half, b + j * depth));
      hn::StoreU(sums_of_halves<T>(terms.data()), d, c + left);
    }
    return;
  }
  const Vector<T> factor = hn::LoadU(d, a);
  for (std::int64_t left = 0; left < columns; left += group, b += group * depth) {
    fetch_ahead<group * gemv_vector_bytes>(b);
    std::array<Vector<T>, group> terms;
#pragma GCC unroll 8
    for (std::int64_t j = 0; j < group; ++j) terms[j] = factor * hn::LoadU(d, b + j * depth);
    store_sums_of_lanes(terms, c + left);
  }
}

/// Takes whole groups of columns that fill a vector. The last vector overlaps the one before it.
template <class T>
HWY_NOINLINE void dot_columns(const T* a, const T* b, std::int64_t pitch, std::int64_t depth,
                              std::int64_t columns, T* c) {
  const Tag<T> d;
  const std::int64_t last = depth - lanes<T>;
  const auto is_repeated = hn::FirstN(d, static_cast<std::size_t>(round_up(depth, lanes<T>) - depth));
  const Vector<T> last_factor = hn::IfThenZeroElse(is_repeated, hn::LoadU(d, a + last));
  // A group reads its columns side by side, which the hardware doesn't see as one run.
  const std::uintptr_t ahead = std::max<std::uintptr_t>(2048, group * pitch * sizeof(T));
  for (std::int64_t left = 0; left < columns; left += group, b += group * pitch) {
    fetch_ahead<group * gemv_vector_bytes>(b, ahead + group * last * sizeof(T));
    std::array<Vector<T>, group> sums;
#pragma GCC unroll 8
    for (std::int64_t j = 0; j < group; ++j) sums[j] = last_factor * hn::LoadU(d, b + j * pitch + last);
    for (std::int64_t p = 0; p < last; p += lanes<T>) {
      fetch_ahead<group * gemv_vector_bytes>(b + group * p, ahead);
      const Vector<T> factor = hn::LoadU(d, a + p);
#pragma GCC unroll 8
      for (std::int64_t j = 0; j < group; ++j)
        sums[j] = hn::MulAdd(factor, hn::LoadU(d, b + j * pitch + p), sums[j]);
    }
    store_sums_of_lanes(sums, c + left);
  }
}

/// The last columns go through the same arithmetic as the others, since threads may cut b anywhere.
template <class T>
void multiply_by_columns(const ProductPart& part) {
  const auto* const a = reinterpret_cast<const T*>(part.a);
  const auto* const b = reinterpret_cast<const T*>(part.b);
  auto* const c = reinterpret_cast<T*>(part.c);
  const std::int64_t depth = part.depth;
  std::array<T, 2 * group> last_sums;
  if (depth < lanes<T>) {
    alignas(gemv_vector_bytes) std::array<T, lanes<T> > factors{};
    std::copy_n(a, depth, factors.data());
    // No load from these columns passes the end of b. The others are copied.
    const std::int64_t whole = std::max<std::int64_t>(part.columns - 3, 0) / group * group;
    const std::int64_t rest = part.columns - whole;
    std::array<T, 2 * group * lanes<T> > padded;
    std::fill(std::copy_n(b + whole * depth, rest * depth, padded.data()), padded.data() + padded.size(),
              T{0});
    dot_short_columns(factors.data(), b, depth, whole, c);
    dot_short_columns(factors.data(), padded.data(), depth, round_up(rest, group), last_sums.data());
    std::copy_n(last_sums.data(), rest, c + whole);
  } else if (part.columns >= group) {
    const std::int64_t whole = part.columns / group * group;
    const std::int64_t last = part.columns - group;
    dot_columns(a, b, part.b_pitch, depth, whole, c);
    if (whole < part.columns) dot_columns(a, b + last * part.b_pitch, part.b_pitch, depth, group, c + last);
  } else {
    for (std::int64_t j = 0; j < part.columns; ++j) {
      dot_columns(a, b + j * part.b_pitch, 0, depth, group, last_sums.data());
      c[j] = last_sums[0];
    }
  }
}

/// Adds multiples of some rows to `vectors` of the totals. The last vector starts at column `last`.
template <class T, std::int64_t vectors>
void add_rows(const T* a, const T* b, std::int64_t pitch, std::int64_t rows, std::int64_t last, T* totals) {
  const Tag<T> d;
  constexpr std::int64_t height = group / vectors;
  std::array<Vector<T>, height * vectors> sums;
#pragma GCC unroll 8
  for (Vector<T>& sum : sums) sum = hn::Zero(d);
  const std::uintptr_t ahead = std::max<std::uintptr_t>(2048, 8 * pitch * sizeof(T));
  const auto add = [&](std::int64_t i, Vector<T>* into) HWY_ATTR {
    const Vector<T> factor = hn::Set(d, a[i]);
#pragma GCC unroll 8
    for (std::int64_t j = 0; j < vectors; ++j)
      into[j] =
          hn::MulAdd(factor, hn::LoadU(d, b + i * pitch + (j + 1 < vectors ? j * lanes<T> : last)), into[j]);
  };
  for (; rows >= height; rows -= height, a += height, b += height * pitch) {
    fetch_ahead<height * vectors * gemv_vector_bytes>(b, ahead);
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < height; ++i) add(i, &sums[i * vectors]);
  }
  for (; rows > 0; --rows, ++a, b += pitch) add(0, sums.data());
#pragma GCC unroll 8
  for (std::int64_t i = height * vectors - 1; i >= vectors; --i)
    sums[i - vectors] = sums[i - vectors] + sums[i];
#pragma GCC unroll 8
  for (std::int64_t j = 0; j < vectors; ++j)
    hn::Store(sums[j] + hn::Load(d, totals + j * lanes<T>), d, totals + j * lanes<T>);
}

template <class T>
void multiply_by_rows(const ProductPart& part) {
  static constexpr std::array adders{add_rows<T, 1>, add_rows<T, 2>, add_rows<T, 3>, add_rows<T, 4>,
                                     add_rows<T, 5>, add_rows<T, 6>, add_rows<T, 7>, add_rows<T, group>};
  const Tag<T> d;
  const auto* const a = reinterpret_cast<const T*>(part.a);
  const auto* const b = reinterpret_cast<const T*>(part.b);
  auto* const c = reinterpret_cast<T*>(part.c);
  const std::int64_t columns = part.columns;
  const std::int64_t pitch = part.b_pitch;
  const std::int64_t vectors = divide_up(columns, lanes<T>);
  // The last vector of a row overlaps the one before it, or else goes on into the next rows.
  const std::int64_t last = std::max<std::int64_t>(columns - lanes<T>, 0);
  const std::int64_t end = columns >= lanes<T>
                               ? part.terms.last
                               : std::clamp(part.depth - lanes<T>, part.terms.first, part.terms.last);
  alignas(gemv_vector_bytes) std::array<T, max_gemv_line_bytes / sizeof(T)> totals;
  std::fill_n(totals.data(), vectors * lanes<T>, T{0});

  const std::int64_t panels = divide_up(vectors, group);
  const std::int64_t width = divide_up(vectors, panels);
  // A block's sums are short, and the lines that two of its panels share stay in L1.
  const std::int64_t block = panels > 1 ? 32 : vectors > 2 ? 128 : 512;
  for (std::int64_t top = part.terms.first; top < end; top += block) {
    for (std::int64_t first = 0; first < vectors; first += width) {
      const std::int64_t count = std::min(width, vectors - first);
      const std::int64_t left = first * lanes<T>;
      adders[count - 1](a + top, b + top * pitch + left, pitch, std::min(block, end - top),
                        std::min((count - 1) * lanes<T>, last - left), totals.data() + left);
    }
  }
  if (columns >= lanes<T>) {
    for (std::int64_t j = 0; j < vectors; ++j)
      hn::StoreU(hn::Load(d, totals.data() + j * lanes<T>), d, c + std::min(j * lanes<T>, last));
    return;
  }
  for (std::int64_t j = 0; j < columns; ++j) {
    T rest = 0;
    for (std::int64_t p = end; p < part.terms.last; ++p) rest += a[p] * b[p * pitch + j];
    c[j] = totals[j] + rest;
  }
}

template <class T>
constexpr GemvKernels gemv_kernels_in{multiply_by_columns<T>, multiply_by_rows<T>};

const GemvKernels* find_gemv_kernels(DType dtype) {
  if (dtype == DType::f32) return &gemv_kernels_in<float>;
  return dtype == DType::f64 ? &gemv_kernels_in<double> : nullptr;
}

#endif

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_gemv_kernels);

const GemvKernels* gemv_kernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_gemv_kernels)(dtype); }

}  // namespace opx::cpu
#endif
