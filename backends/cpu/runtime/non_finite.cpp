#include "backends/cpu/runtime/non_finite.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "array/elements/convert.hpp"
#include "support/process/lifetime.hpp"

namespace opx::cpu {
namespace {

using Piece = std::array<double, checked_piece>;

/// Null `elements` give zeros, from which no NaN or Inf can be inherited.
void widen_piece(const std::byte* elements, bool repeats, std::int64_t count, DType dtype, Piece& piece,
                 bool inf_first = false) {
  if (elements == nullptr || repeats) {
    std::fill_n(piece.begin(), count, elements == nullptr ? 0 : element_for_check(elements, dtype));
  } else if (dtypes::complexes.has(dtype)) {
    for (std::int64_t i = 0; i < count; ++i)
      piece[i] = element_for_check(elements + i * size_of(dtype), dtype, inf_first);
  } else if (dtype == DType::f64) {
    std::memcpy(piece.data(), elements, static_cast<std::size_t>(count) * sizeof(double));
  } else {
    cast_kernel(dtype,
                DType::f64)({.x = elements, .z = reinterpret_cast<std::byte*>(piece.data()), .count = count});
  }
}

/// Whether a piece has an element to count, or is the first to show that the op makes a NaN or an Inf. Data
/// with masks or gaps comes here for every piece, and is dismissed with no branch for each element.
bool needs_classifying(const Piece& x, const Piece& y, const Piece& w, const Piece& z, std::int64_t count,
                       Watch watch, NonFiniteSources seen) {
  const auto weight = [&](NonFiniteKind non_finite, bool made, bool intended = false) {
    const bool counted =
        (non_finite == NonFiniteKind::nan ? watch.nan : watch.inf) && (made || !watch.only_new) && !intended;
    return counted || !(made ? seen.has(non_finite, NonFiniteSources::made) : seen.has(non_finite)) ? 1.0
                                                                                                    : 0.0;
  };
  const double made_nan = weight(NonFiniteKind::nan, true);
  const double inherited_nan = weight(NonFiniteKind::nan, false);
  const double made_high = weight(NonFiniteKind::positive_inf, true);
  const double inherited_high = weight(NonFiniteKind::positive_inf, false);
  const double intended_high = weight(NonFiniteKind::positive_inf, false, true);
  const double made_low = weight(NonFiniteKind::negative_inf, true);
  const double inherited_low = weight(NonFiniteKind::negative_inf, false);
  const double intended_low = weight(NonFiniteKind::negative_inf, false, true);
  static constexpr Piece zeros{};
  const auto unless_intended = [&](const Piece& piece, Slot slot) {
    return ((watch.intended >> slot) & 1U) != 0 ? zeros.data() : piece.data();
  };
  const double* const other_x = unless_intended(x, x_slot);
  const double* const other_y = unless_intended(y, y_slot);
  const double* const other_w = unless_intended(w, w_slot);
  double nans = 0;
  double infs = 0;
#pragma omp simd reduction(+ : nans, infs)
  for (std::int64_t i = 0; i < count; ++i) {
    const double nan_weight = std::isunordered(x[i], y[i]) || std::isnan(w[i]) ? inherited_nan : made_nan;
    const bool inherits = std::isnan(x[i] * 0 + y[i] * 0 + w[i] * 0);
    const bool inherits_other = std::isnan(other_x[i] * 0 + other_y[i] * 0 + other_w[i] * 0);
    const double high_weight = inherits_other ? inherited_high : inherits ? intended_high : made_high;
    const double low_weight = inherits_other ? inherited_low : inherits ? intended_low : made_low;
    nans += std::isnan(z[i]) ? nan_weight : 0;
    infs += (z[i] == HUGE_VAL ? high_weight : 0) + (z[i] == -HUGE_VAL ? low_weight : 0);
  }
  return nans + infs > 0;
}

}  // namespace

void classify_non_finite(const MapSpan& span, DType input, DType result, const SpanIndex& index,
                         std::int64_t position, Watch watch, Findings& findings) {
  const std::int64_t count = std::min(span.count, checked_piece);
  // A thread's stack may be too small for these.
  auto& [x, y, w, z] = PerThread<std::array<Piece, 4>>::get();
  widen_piece(watch.overflowed[x_slot] ? nullptr : span.x, span.x_repeats, count, input, x);
  widen_piece(watch.overflowed[y_slot] ? nullptr : span.y, span.y_repeats, count, input, y);
  widen_piece(watch.overflowed[w_slot] ? nullptr : span.w, span.w_repeats, count, input, w);
  widen_piece(span.z, false, count, result, z, !watch.nan);
  if (!needs_classifying(x, y, w, z, count, watch, findings.sources_seen)) return;
  for (std::int64_t i = 0; i < count; ++i) {
    if (std::isfinite(z[i])) continue;
    BadElement element{index.at(position + i), z[i]};
    if (span.x != nullptr) element.operands[x_slot] = x[i];
    if (span.y != nullptr) element.operands[y_slot] = y[i];
    // w is recorded only if it isn't finite, as on a GPU.
    if (!std::isfinite(w[i])) element.operands[w_slot] = w[i];
    findings.add(element, watch);
  }
}

void WorstValue::scan(const std::byte* first, std::int64_t count, std::int64_t stride, DType dtype) {
  if (stride == 0) count = std::min<std::int64_t>(count, 1);
  if (!dtypes::inexact.has(dtype) || (stride == 1 && !has_nonfinite(first, count, dtype))) return;
  visit_dtype(dtype, [&]<class T>(T /*type*/) {
    for (std::int64_t i = 0; i < count && !is_nan(); ++i)
      take(value_for_check(reinterpret_cast<const T*>(first)[i * stride]));
  });
}

void WorstValue::take(std::optional<double> value) {
  if (value && ((std::isnan(*value) && !skips_nan_) || (std::isinf(*value) && !worst_))) worst_ = value;
}

}  // namespace opx::cpu
