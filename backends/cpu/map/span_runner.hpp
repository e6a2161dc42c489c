#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "backends/cpu/map/arithmetic.hpp"
#include "backends/cpu/map/masks.hpp"
#include "backends/cpu/runtime/kernels.hpp"
#include "backends/cpu/runtime/non_finite.hpp"
#include "backends/plans/plan.hpp"
#include "support/process/lifetime.hpp"

namespace opx::cpu {

/// A result of this size bypasses the cache, where it would only push out the operands.
inline constexpr std::int64_t least_streamed_bytes = std::int64_t{16} << 20U;

/// Chooses a plan's kernel, and runs it on one span at a time.
class SpanRunner {
 public:
  SpanRunner(const MapPlan& plan, Watch watched)
      : watch(watched), w_is_inexact_(plan.inputs > 2 && dtypes::inexact.has(plan.views[w_slot].dtype)) {
    const DType x = plan.views[x_slot].dtype;
    const DType z = plan.views[z_slot].dtype;
    input = output = compute_dtype(x);
    if (plan.kind == MapKind::formula && dtypes::halves.has(x) && !plan.has_wide_numbers)
      kernel_ = formula_kernel(plan.formula, x);
    if (kernel_ != nullptr) {
      input = output = x;
    } else if (plan.kind == MapKind::formula) {
      kernel_ = formula_kernel(plan.formula, input);
      output = compute_dtype(z);
    } else if (plan.kind == MapKind::inspect) {
      input = output = z;
      is_formula = false;
    } else if (plan.kind == MapKind::match) {
      kernel_ = match_kernel(input);
      output = z;
      is_formula = false;
    } else {
      is_formula = x == z;
      kernel_ = is_formula ? copy_kernel(x) : cast_kernel(x, z);
      input = x;
      output = z;
      if (x == z) watch = {};  // A copy makes nothing new.
      checks_input_ = hides_non_finite(x, z);
    }
    if (x == DType::boolean) input = x;  // A bool's byte is a u8 already.
    if (z == DType::boolean) output = z;
    watch_in_kernel_ = watch.any() && is_formula && output == z;
    if (watch_in_kernel_ && plan.kind == MapKind::formula) masked_ = masked_kernel(plan.formula, input);
    watch_after = watch.any() && !watch_in_kernel_;
    stream = is_formula && output == z && !dtypes::complexes.has(z) &&
             plan.loop.size * size_of(z) >= least_streamed_bytes;
  }

  /// It may move the span on as it goes.
  void run(MapSpan& span, const SpanIndex& index, Findings& findings) const {
    span.watch = watch_in_kernel_;
    const std::int64_t position = span.stream ? run_to_alignment(span, index, findings) : 0;
    if (const std::int64_t done = kernel_(span); done < span.count)
      resume(span, done, index, position, findings);
  }

  /// Continues after the kernel stopped at a suspect group. From there on, each piece is computed unwatched
  /// and then classified, until one is clean. An in-place op stores a piece only after that, since the check
  /// needs its operands.
  [[gnu::noinline]] void resume(MapSpan& span, std::int64_t done, const SpanIndex& index,
                                std::int64_t position, Findings& findings) const {
    const bool stores_later = span.stream || span.z == span.x || span.z == span.y || span.z == span.w;
    const auto advance = [&](std::int64_t count) {
      skip(span, count, output);
      position += count;
    };
    advance(done);
    // The suspect group may show the masked kernel all that it needs to take over.
    std::int64_t bytes = masked_ != nullptr ? 4 * max_vector_bytes : masked_piece_bytes;
    for (; span.count > 0; bytes = masked_piece_bytes) {
      advance(run_masked(span, findings.sources_seen));
      if (span.count == 0) return;
      MapSpan piece = span;
      if (stores_later) piece.z = piece_memory();
      piece.count = std::min(span.count, bytes / size_of(output));
      piece.watch = piece.stream = false;
      kernel_(piece);
      const bool is_clean = !classify_piece(piece, output, index, position, findings);
      if (stores_later)
        copy_kernel(output)({.x = piece.z, .z = span.z, .count = piece.count, .stream = span.stream});
      advance(piece.count);
      if (is_clean && span.count > 0) advance(kernel_(span));
    }
  }

  /// Checks results that are final only once stored, as casts and 16-bit floats are. `span.z` is as stored.
  void classify_stored(MapSpan span, DType stored, const SpanIndex& index, Findings& findings) const {
    if (checks_input_) {
      span.z = const_cast<std::byte*>(span.x);  // It is only read.
      stored = input;
    }
    if (!has_nonfinite(span.z, span.count, stored)) return;
    for (std::int64_t position = 0; span.count > 0;) {
      MapSpan piece = span;
      piece.count = std::min(span.count, masked_piece_bytes / size_of(input));
      classify_piece(piece, stored, index, position, findings);
      skip(span, piece.count, stored);
      position += piece.count;
    }
  }

  DType input;
  DType output;
  Watch watch;
  /// The kernel can repeat an operand, stream and watch.
  bool is_formula = true;
  bool watch_after;
  bool stream;

 private:
  static std::byte* piece_memory() {
    return reinterpret_cast<std::byte*>(
        PerThread<std::array<double, masked_piece_bytes / sizeof(double)>>::get().data());
  }

  /// Computes the elements that have nothing to add to the findings, and returns their number.
  [[nodiscard]] std::int64_t run_masked(const MapSpan& span, NonFiniteSources seen) const {
    const auto masks = [&](Slot slot) {
      return may_mask(slot, watch) &&
             seen.has(NonFiniteKind::negative_inf, NonFiniteSources::source_of(slot, true));
    };
    if (masked_ == nullptr || !(masks(x_slot) || masks(y_slot))) return 0;
    // A -Inf that both operands hold is put down to x, so y may have no source on record.
    const Masking unrecorded_y = may_mask(y_slot, watch) ? Masking::ignored : Masking::finite;
    return masked_(span, masks(x_slot) ? Masking::masks : Masking::finite,
                   masks(y_slot) ? Masking::masks : unrecorded_y);
  }

  /// Returns whether the piece holds a NaN or Inf.
  [[gnu::noinline]] bool classify_piece(MapSpan piece, DType stored, const SpanIndex& index,
                                        std::int64_t position, Findings& findings) const {
    if (const std::optional<NonFiniteSources> sources = masks_in(piece, stored)) {
      findings.sources_seen.bits |= sources->bits;
      return sources->bits != 0;
    }
    bool found = false;
    for (; piece.count > 0; position += checked_piece) {
      const std::int64_t count = std::min(piece.count, checked_piece);
      if (has_nonfinite(piece.z, count, stored)) {
        classify_non_finite(piece, input, stored, index, position, watch, findings);
        found = true;
      }
      skip(piece, count, stored);
    }
    return found;
  }

  /// Does what `sources_of_masks` does, for any piece.
  [[nodiscard]] std::optional<NonFiniteSources> masks_in(MapSpan piece, DType stored) const {
    if (!dtypes::floats.has(input) || !dtypes::floats.has(stored)) return std::nullopt;
    if (w_is_inexact_ && has_nonfinite(piece.w, piece.w_repeats ? 1 : piece.count, input))
      return std::nullopt;
    // Casting keeps each NaN and Inf. Only `classify_stored` comes here, and it has no other use for the
    // memory.
    if (stored != input) {
      cast_kernel(stored, input)({.x = piece.z, .z = piece_memory(), .count = piece.count});
      piece.z = piece_memory();
    }
    return sources_of_masks(piece, input, watch);
  }

  void skip(MapSpan& span, std::int64_t count, DType result) const {
    if (span.x != nullptr && !span.x_repeats) span.x += count * size_of(input);
    if (span.y != nullptr && !span.y_repeats) span.y += count * size_of(input);
    if (span.w != nullptr && !span.w_repeats) span.w += count * size_of(input);
    span.z += count * size_of(result);
    span.count -= count;
  }

  /// Computes the elements before the first that can be streamed, and returns their number.
  [[gnu::noinline]] std::int64_t run_to_alignment(MapSpan& span, const SpanIndex& index,
                                                  Findings& findings) const {
    const auto past = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(span.z) % max_vector_bytes);
    if (past == 0) return 0;
    const std::int64_t count = std::min(span.count, (max_vector_bytes - past) / size_of(output));
    MapSpan head = span;
    head.count = count;
    head.stream = false;
    if (const std::int64_t done = kernel_(head); done < count) resume(head, done, index, 0, findings);
    skip(span, count, output);
    return count;
  }

  MapKernel kernel_ = nullptr;
  MaskedKernel masked_ = nullptr;
  bool w_is_inexact_;
  bool watch_in_kernel_;
  bool checks_input_ = false;
};

}  // namespace opx::cpu
