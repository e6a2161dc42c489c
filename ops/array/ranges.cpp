#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "array/elements/constant.hpp"
#include "array/elements/convert.hpp"
#include "array/refusal.hpp"
#include "array/state.hpp"
#include "ops/array/host_creation.hpp"
#include "opx/config.hpp"
#include "support/process/float_mode.hpp"

namespace opx {
namespace evenly_spaced {
namespace {

template <class Element>
Array generate(const char* asked, std::int64_t count, const CreationOptions& options, const Site& site,
               Element element) {
  return create_on_host(asked, {count}, options, site, [&](const Array& x) {
    visit_dtype(x.dtype(), [&]<class T>(T /*type*/) {
      T* const values = reinterpret_cast<T*>(state_of(x).address());
      const Element own = element;  // The compiler can see that no store changes this copy.
      for (std::int64_t i = 0; i < count; ++i) values[i] = convert<T>(own(i));
    });
  });
}

double finite_number(const char* asked, const Scalar& number, const Site& site) {
  const std::optional<Constant> held = to_constant(number, DType::f64);
  if (!held || !std::isfinite(held->as<double>()))
    refuse<DTypeError>(asked, site,
                       fmt::format("it was given {}. Use finite, real numbers.", to_string(number)));
  return held->as<double>();
}

/// This type can hold the difference of any two 64-bit integers.
__extension__ using WideInteger = __int128;

std::optional<WideInteger> as_whole(const Scalar& number) {
  if (const auto held = to_constant(number, DType::i64)) return held->as<std::int64_t>();
  if (const auto held = to_constant(number, DType::u64)) return held->as<std::uint64_t>();
  return std::nullopt;
}

/// The values of an `arange` whose arguments are all whole numbers.
struct WholeRange {
  WholeRange(WideInteger from, WideInteger stop, WideInteger by)
      : start(from),
        step(by),
        count(static_cast<std::int64_t>(
            std::clamp<WideInteger>((stop - from + by - (by > 0 ? 1 : -1)) / by, 0, INT64_MAX))) {}

  /// Returns element i in two's complement.
  std::uint64_t operator()(std::int64_t i) const { return static_cast<std::uint64_t>(start + i * step); }

  /// Returns the first or last value if the dtype can't hold it.
  [[nodiscard]] std::optional<Scalar> end_beyond(DType dtype) const {
    for (const WideInteger end : {start, start + (count - 1) * step}) {
      const Scalar value =
          end < 0 ? Scalar(static_cast<std::int64_t>(end)) : Scalar(static_cast<std::uint64_t>(end));
      if (count > 0 && !to_constant(value, dtype)) return value;
    }
    return std::nullopt;
  }

  WideInteger start;
  WideInteger step;
  std::int64_t count;
};

/// The values of a range in f64. They are computed at half size if the distance between the ends overflows.
struct FloatRange {
  double operator()(std::int64_t i) const {
    return (first + static_cast<double>(i) * stride) * magnification;
  }

  double first;
  double stride;
  double magnification;
};

double magnification_between(double first, double last) { return std::isinf(last - first) ? 2 : 1; }

/// Returns the distance from a value of a float dtype to the next one away from 0.
double spacing_at(DType dtype, double value) {
  const auto bits = to_constant(std::abs(value), dtype)->as<std::uint64_t>();
  return element_as_double(Constant::of(bits + 1).bytes.data(), dtype) - std::abs(value);
}

/// Returns a message if a float dtype can't hold the first or the last of `count` values.
template <class Element>
std::optional<std::string> range_problem(DType dtype, std::int64_t count, Element element) {
  if (count <= 0) return std::nullopt;
  for (const std::int64_t end : {std::int64_t{0}, count - 1}) {
    if (std::isinf(rounded_to(element(end), dtype)))
      return fmt::format("the range has {}, which {} can't hold", element(end), to_string(dtype));
  }
  return std::nullopt;
}

/// Does the same, and also returns a message if the dtype would round two neighbouring values to one.
template <class Element>
std::optional<std::string> rounding_problem(DType dtype, std::int64_t count, double step, Element element) {
  if (auto problem = range_problem(dtype, count, element)) return problem;
  // A dtype's values lie furthest apart at the ends, so the search goes inwards until they lie close enough.
  // Where they are exactly a step apart, ties to even show in one of any two pairs.
  for (const bool from_last : {true, false}) {
    const auto nth = [&](std::int64_t n) {
      return rounded_to(element(from_last ? count - 1 - n : n), dtype);
    };
    for (std::int64_t n = 1; n < count && (n <= 2 || spacing_at(dtype, nth(n - 1)) > std::abs(step)); ++n) {
      if (nth(n) == nth(n - 1))
        return fmt::format("near {}, {} would repeat values, since its own are {} apart", nth(n),
                           to_string(dtype), spacing_at(dtype, nth(n)));
    }
  }
  return std::nullopt;
}

/// Refuses a dtype that has a problem, and suggests the narrowest float dtype that works, and i64 if it does.
template <class Problem>
void check_dtype(const char* asked, DType dtype, Problem problem_of, bool integers_serve, const Site& site) {
  const std::optional<std::string> problem = problem_of(part_dtype(dtype));
  if (!problem) return;
  std::vector<std::string> serving;
  for (const DType wider : {DType::f32, DType::f64}) {
    if (!serving.empty() || problem_of(wider)) continue;
    const DType complex = wider == DType::f32 ? DType::c64 : DType::c128;
    serving.push_back(enumerator_of(dtypes::complexes.has(dtype) ? complex : wider));
  }
  if (integers_serve) serving.push_back(enumerator_of(DType::i64));
  refuse<DTypeError>(asked, site,
                     serving.empty()
                         ? fmt::format("{}. No dtype serves: space the values further apart.", *problem)
                         : fmt::format("{}. Pass {} as the dtype.", *problem, fmt::join(serving, " or ")));
}

/// Returns how far a number may lie from the decimal one that the caller wrote.
double uncertainty_of(const Scalar& number, double value) {
  if (as_whole(number)) return 0;
  const bool is_single = std::holds_alternative<float>(detail::ScalarAccess::value(number));
  return std::abs(value) * (is_single ? 0x1p-24 : 0x1p-53);
}

/// Returns the number of values before a stop that is `steps` away, give or take `uncertainty` steps.
std::int64_t count_short_of(double steps, double uncertainty) {
  constexpr double own_rounding = 0x1p-52;
  return std::max<std::int64_t>(
      convert<std::int64_t>(std::ceil(steps - std::min(uncertainty + steps * own_rounding, 0.5))), 1);
}

Array float_arange(const Scalar& start, const Scalar& stop, const Scalar& step,
                   const std::optional<WholeRange>& whole, DType dtype, const CreationOptions& options,
                   const Site& site) {
  const double first = finite_number("arange", start, site);
  const double end = finite_number("arange", stop, site);
  const double stride = finite_number("arange", step, site);
  const double magnification = magnification_between(first, end);
  const FloatRange values{first / magnification, stride / magnification, magnification};
  const auto is_short = [&](double value, double of) { return stride > 0 ? value < of : value > of; };
  std::int64_t count = whole ? whole->count : 0;
  if (!whole && is_short(first, end)) {
    const double steps = (end / magnification - values.first) / values.stride;
    const double size = std::abs(stride);
    count = count_short_of(steps, (uncertainty_of(start, first) + uncertainty_of(stop, end)) / size +
                                      steps * (uncertainty_of(step, stride) / size));
  }
  const auto rounds_to_stop = [&](DType in) {
    return count > 1 && !is_short(rounded_to(values(count - 1), in), rounded_to(end, in));
  };
  // A step that was once an f32, say, misses the stop by more than an f64 would.
  if (!whole && rounds_to_stop(part_dtype(dtype)) &&
      std::abs(end - values(count - 1)) < std::abs(stride) / 1024)
    --count;
  const auto problem_of = [&](DType in) -> std::optional<std::string> {
    if (auto problem = rounding_problem(in, count, stride, values)) return problem;
    if (!rounds_to_stop(in)) return std::nullopt;
    return fmt::format("{} would round the last value, {}, to the stop", to_string(in), values(count - 1));
  };
  check_dtype("arange", dtype, problem_of, whole && !whole->end_beyond(DType::i64), site);
  return generate("arange", count, options, site, values);
}

}  // namespace
}  // namespace evenly_spaced

Array arange(const Scalar& start, const Scalar& stop, const Scalar& step, const CreationOptions& options,
             Site site) {
  using namespace evenly_spaced;
  const DefaultFloatMode float_mode;
  if (finite_number("arange", step, site) == 0)
    refuse<ShapeError>("arange", site, "the step is 0. Use a positive or a negative one.");
  const DType dtype = options.dtype.value_or(default_dtype());
  const auto from = as_whole(start);
  const auto to = as_whole(stop);
  const auto by = as_whole(step);
  const auto whole = from && to && by ? std::optional(WholeRange(*from, *to, *by)) : std::nullopt;
  if (dtypes::inexact.has(dtype)) return float_arange(start, stop, step, whole, dtype, options, site);
  if (!dtypes::storable.has(dtype)) refuse<DTypeError>("arange", site, unstorable_problem(dtype));
  if (!whole) {
    refuse<DTypeError>(
        "arange", site,
        fmt::format("it was given {}, but the dtype is {}. Use whole numbers, or a float dtype.",
                    to_string(!from ? start
                              : !to ? stop
                                    : step),
                    to_string(dtype)));
  }
  if (const auto end = whole->end_beyond(dtype)) {
    refuse<DTypeError>("arange", site,
                       fmt::format("the range has {}, which {} can't hold. Use a wider dtype.",
                                   to_string(*end), to_string(dtype)));
  }
  return generate("arange", whole->count, options, site, *whole);
}

Array arange(const Scalar& start, const Scalar& stop, const CreationOptions& options, Site site) {
  return arange(start, stop, 1, options, site);
}

Array arange(const Scalar& stop, const CreationOptions& options, Site site) {
  return arange(0, stop, 1, options, site);
}

Array linspace(const Scalar& start, const Scalar& stop, std::int64_t count, const CreationOptions& options,
               Site site) {
  using namespace evenly_spaced;
  const DefaultFloatMode float_mode;
  const DType dtype = options.dtype.value_or(default_dtype());
  if (!dtypes::floats.has(dtype)) {
    refuse<DTypeError>("linspace", site,
                       fmt::format("the dtype is {}. Use one of {}, or arange.", to_string(dtype),
                                   to_string(dtypes::floats)));
  }
  const double first = finite_number("linspace", start, site);
  const double last = finite_number("linspace", stop, site);
  const double steps = static_cast<double>(std::max<std::int64_t>(count, 2) - 1);
  const double stride = (last - first) / steps;
  const bool stride_serves = std::isnormal(stride) || first == last;
  const auto value = [=](std::int64_t i) {
    const auto position = static_cast<double>(i);
    return position == steps || !stride_serves ? std::lerp(first, last, position / steps)
                                               : first + position * stride;
  };
  // Values may repeat if the caller asked for that, by giving equal ends or by naming the dtype.
  const bool may_repeat = first == last || options.dtype.has_value();
  const auto problem_of = [&](DType in) {
    return may_repeat ? range_problem(in, count, value) : rounding_problem(in, count, stride, value);
  };
  check_dtype("linspace", dtype, problem_of, false, site);
  return generate("linspace", count, options, site, value);
}

}  // namespace opx
