#include <cmath>

#include "ops/reduce/formulas.hpp"
#include "support/sweep/movement_support.hpp"

namespace opx::test::movement {
namespace {

/// Integers wrap.
Value combine(bool sums, DType dtype, Value earlier, Value later) {
  if (!integers.has(dtype)) return sums ? earlier + later : earlier * later;
  const std::uint64_t left = bits_of(earlier.real());
  const std::uint64_t right = bits_of(later.real());
  return from_bits(dtype, sums ? left + right : left * right);
}

}  // namespace

void check_scan(Trial& trial, const Tensor& x, const ScanOptions& options) {
  const bool sums = trial.op == "cumsum";
  const DType widened = reduction::formula_of("sum").result_of(x.dtype);
  Tensor wanted{options.dtype.value_or(widened), options.axis ? x.shape : Shape{size_of(x.shape)}, x.values};
  const auto rank = std::ssize(wanted.shape);
  const std::int64_t axis = (options.axis.value_or(0) + rank) % rank;
  const auto [outer, length, inner] = around(wanted.shape, axis);
  // The tolerance is half a ULP for the result's rounding, plus the error of the arithmetic, which is in f64.
  std::vector<Tolerance> tolerances(x.values.size(), {.ulps = 0.5});
  for (std::int64_t line = 0; line < outer * inner; ++line) {
    Value total = sums ? 0 : 1;
    Real magnitudes = 0;
    for (std::int64_t step = 0; step < length; ++step) {
      const std::int64_t at =
          (line / inner * length + (options.reverse ? length - 1 - step : step)) * inner + line % inner;
      const Value next = combine(sums, wanted.dtype, total, x.values[at]);
      wanted.values[at] = options.exclusive ? total : next;
      total = next;
      magnitudes += std::abs(x.values[at].real()) + std::abs(x.values[at].imag());
      if (integers.has(wanted.dtype)) continue;
      (sums ? tolerances[at].absolute : tolerances[at].relative) =
          0x1p-52L * (sums ? 16 * magnitudes : 2 * step);
    }
  }

  Attributes attributes{{"exclusive", options.exclusive}, {"reverse", options.reverse}};
  if (options.axis) attributes["axis"] = *options.axis;
  if (options.dtype) attributes["dtype"] = *options.dtype;
  if (options.reverse) attributes["out"] = trial.place_out(wanted.dtype, wanted.shape);
  trial.note = to_string(Dims(x.shape)) + (options.axis ? " along " + std::to_string(*options.axis) : "") +
               (options.exclusive ? " exclusive" : "") + (options.reverse ? " reverse" : "");
  trial.expect_each(trial.run({trial.place(x)}, attributes).at(0), wanted, tolerances);
}

namespace {

void check_scans(Trial& trial) {
  const Range range = trial.op == "cumsum"        ? Range{-100, 100}
                      : integers.has(trial.dtype) ? Range{1, 7}
                                                  : Range{-2, 2};
  const Tensor x = trial.draw({3, trial.extent(2), 19}, range);
  check_scan(trial, x, {});
  check_scan(trial, x, {.axis = 0, .exclusive = true});
  check_scan(trial, x, {.axis = 1, .reverse = true});
  check_scan(trial, x, {.axis = -1, .exclusive = true, .reverse = true});
  check_scan(trial, x, {.axis = 2, .dtype = complexes.has(x.dtype) ? DType::c128 : DType::f64});
  if (integers.has(x.dtype)) check_scan(trial, x, {.axis = 2, .dtype = x.dtype});
}

const References scan_references({
    {"cumsum", every_dtype, check_scans},
    {"cumprod", every_dtype, check_scans},
});

}  // namespace
}  // namespace opx::test::movement
