#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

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
  SpanRunner(const MapPlan& plan, Watch watched) : watch(watched) {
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
    watch_after = watch.any() && !watch_in_kernel_;
    stream = is_formula && output == z && !dtypes::complexes.has(z) &&
             plan.loop.size * size_of(z) >= least_streamed_bytes;
  }

  void run(MapSpan&& span, const SpanIndex& index, Findings& findings) const {
    span.watch = watch_in_kernel_;
    const std::int64_t position = span.stream ? run_to_alignment(span, index, findings) : 0;
    if (const std::int64_t done = kernel_(span); done < span.count)
      resume(span, done, index, position, findings);
  }

  /// Continues after the kernel stopped at a suspect group. That piece is computed into scratch memory and
  /// classified before it is stored, while an in-place op still has its operands.
  [[gnu::noinline]] void resume(MapSpan& span, std::int64_t done, const SpanIndex& index,
                                std::int64_t position, Findings& findings) const {
    for (; done < span.count; done = kernel_(span)) {
      skip(span, done, output);
      position += done;
      auto& piece_results = PerThread<std::array<double, 2 * checked_piece>>::get();
      MapSpan piece = span;
      piece.z = reinterpret_cast<std::byte*>(piece_results.data());
      piece.count = std::min(span.count, checked_piece);
      piece.watch = piece.stream = false;
      kernel_(piece);
      classify_non_finite(piece, input, output, index, position, watch, findings);
      std::memcpy(span.z, piece.z, static_cast<std::size_t>(piece.count * size_of(output)));
      skip(span, piece.count, output);
      position += piece.count;
      if (span.count == 0) return;
    }
  }

  /// Checks results that are final only once stored, as casts and 16-bit floats are. `span.z` is as stored.
  void classify_stored(MapSpan span, DType stored, const SpanIndex& index, Findings& findings) const {
    if (checks_input_) {
      span.z = const_cast<std::byte*>(span.x);  // It is only read.
      stored = input;
    }
    if (!has_nonfinite(span.z, span.count, stored)) return;
    for (std::int64_t position = 0; span.count > 0; position += checked_piece) {
      classify_non_finite(span, input, stored, index, position, watch, findings);
      skip(span, std::min(span.count, checked_piece), stored);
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
  bool watch_in_kernel_;
  bool checks_input_ = false;
};

}  // namespace opx::cpu
