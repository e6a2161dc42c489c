#pragma once

// The tests of scans, rearranging ops and sparse vectors share these helpers.

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "support/errors.hpp"
#include "support/sweep/sweep.hpp"
#include "support/targets.hpp"

namespace opx::test::movement {

using Doubles = std::vector<double>;
using Integers = std::vector<std::int64_t>;

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();

inline Array f64(const Doubles& values) { return array<double>(values, {values.size()}); }
inline Array f32(const Doubles& values) { return f64(values).astype(DType::f32); }
inline Array i64(const Integers& values) { return array<std::int64_t>(values, {values.size()}); }
inline Doubles doubles(const Array& x) { return x.to_vector<double>(); }

/// Returns a line like "2 NaN, 1 Inf from [0, 3]" and then the message, or "none" if the call doesn't panic.
inline std::string panic_of(PanicOn on, const std::function<void()>& call) {
  set_panic({.on = on});
  const ModeScope watched(Mode::any_panic);
  const std::optional<Panic> panic = thrown_by<Panic>(call);
  if (!panic) return "none";
  return std::to_string(panic->nan_count()) + " NaN, " + std::to_string(panic->inf_count()) + " Inf from " +
         to_string(panic->index()) + "\n" + panic->what();
}

/// Returns one CPU target and the GPU, for ops that have no kernel for each instruction set.
inline std::vector<std::int64_t> each_device() { return {cpu_targets().front(), cuda_target}; }

/// Draws values of which about half are 0.
inline Tensor draw_with_zeros(Trial& trial, DType dtype, const Shape& shape) {
  Tensor x = trial.draw(dtype, shape, {0, 8});
  for (Value& value : x.values) {
    if (value.real() < 4 && dtype != DType::boolean) value = {0, value.imag() < 6 ? 0 : value.imag()};
  }
  return x;
}

/// The element counts of a row-major array before an axis, along it, and after it.
struct Around {
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
};

inline Around around(const Shape& shape, std::int64_t axis) {
  return {size_of({shape.begin(), shape.begin() + axis}), shape[axis],
          size_of({shape.begin() + axis + 1, shape.end()})};
}

// Each of these runs the trial's op, and compares the result with that of plain loops.

/// A reverse scan is also given an `out`.
void check_scan(Trial& trial, const Tensor& x, const ScanOptions& options);
void check_take(Trial& trial, const Tensor& x, const Tensor& indices, std::optional<std::int64_t> axis);
void check_put_along_axis(Trial& trial, const Tensor& target, const Tensor& indices, const Tensor& values,
                          std::int64_t axis);
void check_scatter_add(Trial& trial, const Tensor& target, const Tensor& indices, const Tensor& values,
                       std::optional<std::int64_t> axis);
void check_nonzero(Trial& trial, const Tensor& x);
void check_extract(Trial& trial, const Tensor& mask, const Tensor& x);

}  // namespace opx::test::movement
