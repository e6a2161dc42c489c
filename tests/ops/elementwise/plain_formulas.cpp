#include <algorithm>
#include <cmath>
#include <functional>

#include "ops/elementwise/formulas.hpp"

namespace opx::test::elementwise {
namespace {

using P = const Point&;

Answer truth(bool holds) { return {holds ? 1.0L : 0.0L}; }
Answer wrapped(P p, std::uint64_t bits) { return {from_bits(p.dtype, bits)}; }
/// Expects a value that needs no rounding, though an integer may wrap.
Answer exactly(P p, Real value) { return p.is_float() ? nearest(p, value) : wrapped(p, bits_of(value)); }

/// Expects one IEEE operation, with ties to even. A double is too fine to disturb a second rounding to f32.
template <class Operator>
Answer ieee(P p, Real x, Real y) {
  const double value = Operator()(static_cast<double>(x), static_cast<double>(y));
  return {round_to(p.working(), value), {.signed_zeros = true}};
}

Answer sum_of(P p, Real x, Real y) {
  return p.is_float() ? ieee<std::plus<>>(p, x, y) : wrapped(p, bits_of(x) + bits_of(y));
}
Answer difference_of(P p, Real x, Real y) {
  return p.is_float() ? ieee<std::minus<>>(p, x, y) : wrapped(p, bits_of(x) - bits_of(y));
}
Answer product_of(P p, Real x, Real y) {
  return p.is_float() ? ieee<std::multiplies<>>(p, x, y) : wrapped(p, bits_of(x) * bits_of(y));
}

Answer multiply_add(P p, Real a, Real x, Real b) {
  if (!p.is_float()) return wrapped(p, bits_of(a) * bits_of(x) + bits_of(b));
  return within(p, 1, p.step(a * x) + b, a * x);
}

Answer power_of(P p) {
  if (p.is_float()) return c_function(p, std::pow(p.x, p.y));
  std::uint64_t result = 1;
  for (int bit = 63; bit >= 0; --bit) result *= result * ((bits_of(p.y) >> bit & 1U) != 0 ? bits_of(p.x) : 1);
  return wrapped(p, result);
}

// `fmod` is exact, so the quotients and remainders below are exact for integers.

Answer truncated_quotient(P p) {
  if (p.is_float()) return nearest(p, std::trunc(p.step(p.x / p.y)));
  return exactly(p, (p.x - std::fmod(p.x, p.y)) / p.y);
}

Answer quotient(P p) { return p.is_float() ? ieee<std::divides<>>(p, p.x, p.y) : truncated_quotient(p); }
Answer safe_quotient(P p) { return p.y == 0 ? Answer{0} : quotient(p); }

bool truncation_rounds_up(P p) {
  const Real rest = std::fmod(p.x, p.y);
  return std::abs(rest) > 0 && (rest < 0) != (p.y < 0);
}

Answer floored_quotient(P p) {
  if (p.y == 0) return nearest(p, p.x / p.y);
  const Real value = std::round((p.x - std::fmod(p.x, p.y)) / p.y) - (truncation_rounds_up(p) ? 1 : 0);
  if (!p.is_float()) return exactly(p, value);
  if (value == 0) return nearest(p, std::copysign(0.0L, p.x / p.y));
  // As in NumPy, the quotient is exact only while the working type has bits to spare.
  return std::abs(value) * epsilon_of(p.working()) < 0.25 ? nearest(p, value) : within(p, 2.5, value);
}

Answer floored_remainder(P p) {
  const Real rest = std::fmod(p.x, p.y);
  return exactly(p, rest == 0 ? std::copysign(0.0L, p.y) : truncation_rounds_up(p) ? rest + p.y : rest);
}

// Selection

Real greater_of(Real x, Real y) { return std::isnan(x) || x > y ? x : y; }
Real lesser_of(Real x, Real y) { return std::isnan(x) || x < y ? x : y; }
/// Of two zeros, either may be chosen.
Answer chosen(P p, Real value) {
  return {value, {.signed_zeros = p.x != p.y || std::signbit(p.x) == std::signbit(p.y)}};
}

Answer by_magnitude(P p, bool x_wins) { return exactly(p, std::isnan(p.x) || x_wins ? p.x : p.y); }

Answer without_non_numbers(P p) {
  const Format& format = format_of(p.dtype);
  if (std::isnan(p.x)) return {p.options[0]};
  if (p.x == infinity) return {std::isnan(p.options[1]) ? format.highest : p.options[1]};
  if (p.x == -infinity) return {std::isnan(p.options[2]) ? format.lowest : p.options[2]};
  return exactly(p, p.x);
}

// Comparisons

Real gap(P p) { return p.x == p.y ? 0 : std::abs(p.is_float() ? p.step(p.x - p.y) : p.x - p.y); }

Real relative_gap(P p) {
  if (p.x == p.y) return 0;
  if (std::isinf(std::abs(p.x) + std::abs(p.y))) return 1;
  return p.step(gap(p) / p.step(std::abs(p.x) + std::abs(p.y)));
}

Answer closeness(P p) {
  if (std::isnan(p.x) && std::isnan(p.y)) return truth(p.options[2] != 0);
  if (!std::isfinite(p.x) || !std::isfinite(p.y)) return truth(p.x == p.y);
  return truth(gap(p) <= p.step(p.options[1] + p.step(p.options[0] * std::abs(p.y))));
}

// Bits

int width(P p) { return static_cast<int>(8 * width_of(p.dtype)); }
bool shifts_all_out(P p) { return p.y < 0 || p.y >= width(p); }

Answer rotated_left(P p, std::uint64_t count) {
  std::uint64_t result = 0;
  for (int bit = 0; bit < width(p); ++bit) result |= (bits_of(p.x) >> bit & 1U) << (bit + count) % width(p);
  return wrapped(p, result);
}

// Complex numbers

Value first(P p) { return {p.x, p.x_imag}; }
Value second(P p) { return {p.y, p.y_imag}; }
bool is_finite(Value z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }
bool has_nan(P p) { return std::isnan(p.x) || std::isnan(p.x_imag); }
bool has_inf(P p) { return std::isinf(p.x) || std::isinf(p.x_imag); }
Answer complex_exactly(Value z) { return {z, {.signed_zeros = true}}; }
Answer complex_nearly(Value z) { return {z, {.ulps = 6}}; }

// Multiplies as NumPy does. Unlike C, it doesn't recover an infinity from two NaN parts.
Value times(Value x, Value y) {
  return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
}

Value over(Value x, Value y) {
  if (y == Value()) return {x.real() / 0.0L, x.imag() / 0.0L};
  if (is_finite(x) && is_finite(y)) return times(x, std::conj(y)) / std::norm(y);
  // What NumPy makes of the rest follows from Smith's method.
  if (std::abs(y.real()) >= std::abs(y.imag())) {
    const Real ratio = y.imag() / y.real();
    return Value(x.real() + x.imag() * ratio, x.imag() - x.real() * ratio) / (y.real() + y.imag() * ratio);
  }
  const Real ratio = y.real() / y.imag();
  return Value(x.real() * ratio + x.imag(), x.imag() * ratio - x.real()) / (y.imag() + y.real() * ratio);
}

Answer complex_axpy(P p) {
  const Value product = times(p.options[0], first(p));
  const Real mass = is_finite(product) ? std::abs(product) : 0;
  return {product + second(p), {.ulps = 1, .absolute = mass * epsilon_of(p.dtype)}};
}

Answer complex_closeness(P p) {
  if (has_nan(p) && (std::isnan(p.y) || std::isnan(p.y_imag))) return truth(p.options[2] != 0);
  if (!is_finite(first(p)) || !is_finite(second(p))) return truth(first(p) == second(p));
  return truth(std::abs(first(p) - second(p)) <= p.options[1] + p.options[0] * std::abs(second(p)));
}

Formula same(const char* op, int operands, DTypes takes, Definition real, Definition complex = nullptr,
             Needs needs = Needs::nothing) {
  return {op, operands, takes, Gives::same, real, complex, needs};
}

Formula test(const char* op, int operands, DTypes takes, Definition real, Definition complex = nullptr) {
  return {op, operands, takes, Gives::mask, real, complex, Needs::ties};
}

Formula with(Formula formula, std::vector<Option> options) {
  formula.options = std::move(options);
  return formula;
}

std::vector<Formula> arithmetic_formulas() {
  const Definition to_even = [](P p) { return exactly(p, std::nearbyint(p.x)); };
  return {
      {"abs", 1, numbers, Gives::part, [](P p) { return exactly(p, std::abs(p.x)); },
       [](P p) { return c_function(p, std::hypot(p.x, p.x_imag)); }},
      same(
          "negative", 1, numbers,
          [](P p) { return p.is_float() ? nearest(p, -p.x) : difference_of(p, 0, p.x); },
          [](P p) { return complex_exactly(-first(p)); }),
      same("sign", 1, numbers, [](P p) { return exactly(p, p.x > 0   ? 1
                                                           : p.x < 0 ? -1
                                                                     : std::abs(p.x)); }),
      same(
          "square", 1, numbers, [](P p) { return product_of(p, p.x, p.x); },
          [](P p) { return complex_nearly(times(first(p), first(p))); }),
      same(
          "cube", 1, numbers,
          [](P p) {
            return p.is_float() ? within(p, 1.5, p.x * p.x * p.x)
                                : wrapped(p, bits_of(p.x) * bits_of(p.x) * bits_of(p.x));
          },
          [](P p) { return complex_nearly(times(times(first(p), first(p)), first(p))); }),
      same(
          "reciprocal", 1, floats, [](P p) { return nearest(p, 1 / p.x); },
          [](P p) { return complex_nearly(over(1, first(p))); }),
      same("one_minus", 1, numbers, [](P p) { return difference_of(p, 1, p.x); }),
      same("times_one_minus", 1, numbers,
           [](P p) {
             return p.is_float() ? within(p, 1.5, p.x * (1 - p.x))
                                 : wrapped(p, bits_of(p.x) * (1 - bits_of(p.x)));
           }),
      same("floor", 1, numbers, [](P p) { return exactly(p, std::floor(p.x)); }),
      same("ceil", 1, numbers, [](P p) { return exactly(p, std::ceil(p.x)); }),
      same("trunc", 1, numbers, [](P p) { return exactly(p, std::trunc(p.x)); }),
      same("rint", 1, numbers, to_even),
      same("round", 1, numbers, to_even),
      same("round_half_away", 1, numbers, [](P p) { return exactly(p, std::round(p.x)); }),
      same(
          "conj", 1, floats, [](P p) { return exactly(p, p.x); },
          [](P p) { return complex_exactly(std::conj(first(p))); }),
      {"real", 1, floats, Gives::part, [](P p) { return exactly(p, p.x); },
       [](P p) { return nearest(p, p.x); }},
      {"imag", 1, floats, Gives::part, [](P p) { return exactly(p, 0); },
       [](P p) { return nearest(p, p.x_imag); }},
      {"angle", 1, floats, Gives::part, [](P p) { return c_function(p, std::atan2(0.0L, p.x)); },
       [](P p) { return c_function(p, std::atan2(p.x_imag, p.x)); }},
      same(
          "add", 2, numbers, [](P p) { return sum_of(p, p.x, p.y); },
          [](P p) {
            return Answer{first(p) + second(p), {.ulps = 0.501, .signed_zeros = true}};
          }),
      same(
          "subtract", 2, numbers, [](P p) { return difference_of(p, p.x, p.y); },
          [](P p) {
            return Answer{first(p) - second(p), {.ulps = 0.501, .signed_zeros = true}};
          }),
      same(
          "multiply", 2, numbers, [](P p) { return product_of(p, p.x, p.y); },
          [](P p) { return complex_nearly(times(first(p), second(p))); }),
      same(
          "divide", 2, numbers, quotient, [](P p) { return complex_nearly(over(first(p), second(p))); },
          Needs::divisor),
      same("floor_divide", 2, numbers, floored_quotient, nullptr, Needs::divisor),
      same("truncate_div", 2, numbers, truncated_quotient, nullptr, Needs::divisor),
      same("remainder", 2, numbers, floored_remainder, nullptr, Needs::divisor),
      same(
          "fmod", 2, numbers, [](P p) { return exactly(p, std::fmod(p.x, p.y)); }, nullptr, Needs::divisor),
      same("ieee_remainder", 2, floats, [](P p) { return nearest(p, std::remainder(p.x, p.y)); }),
      same("safe_divide", 2, numbers, safe_quotient, nullptr, Needs::ties),
      same("divide_no_nan", 2, numbers, safe_quotient, nullptr, Needs::ties),
      {"power", 2, numbers, Gives::same, power_of, complex_power_of, Needs::exponent, {-1, 5}},
      same("squared_subtract", 2, numbers,
           [](P p) {
             const std::uint64_t bits = p.is_float() ? 0 : bits_of(p.x) - bits_of(p.y);
             return p.is_float() ? within(p, 2.5, (p.x - p.y) * (p.x - p.y)) : wrapped(p, bits * bits);
           }),
      with(same(
               "axpy", 2, numbers, [](P p) { return multiply_add(p, p.options[0], p.x, p.y); }, complex_axpy),
           {{"alpha", 1, 3}}),
      same("affine", 3, numbers, [](P p) { return multiply_add(p, p.y, p.x, p.w); }),
  };
}

std::vector<Formula> selection_formulas() {
  return {
      same("maximum", 2, reals, [](P p) { return chosen(p, greater_of(p.x, p.y)); }),
      same("minimum", 2, reals, [](P p) { return chosen(p, lesser_of(p.x, p.y)); }),
      same("amax_pairwise", 2, numbers, [](P p) { return by_magnitude(p, std::abs(p.x) > std::abs(p.y)); }),
      same("amin_pairwise", 2, numbers, [](P p) { return by_magnitude(p, std::abs(p.x) < std::abs(p.y)); }),
      same("clip", 3, numbers, [](P p) { return Answer{lesser_of(greater_of(p.x, p.y), p.w)}; }),
      same("replace_nans", 2, floats, [](P p) { return nearest(p, std::isnan(p.x) ? p.y : p.x); }),
      with(same("nan_to_num", 1, floats, without_non_numbers),
           {{"nan", 0, 1.5}, {"posinf", not_a_number, 7}, {"neginf", not_a_number, -9}}),
      {"match", 1, reals, Gives::mask, [](P p) { return truth(p.condition->holds(p.x)); }, nullptr,
       Needs::condition},
      same(
          "where", 3, reals, [](P p) { return exactly(p, p.x != 0 ? p.y : p.w); },
          [](P p) { return complex_exactly(p.x != 0 ? second(p) : Value(p.w, p.w_imag)); }, Needs::mask),
      same(
          "replace_where", 2, reals, [](P p) { return exactly(p, p.condition->holds(p.x) ? p.y : p.x); },
          nullptr, Needs::condition_in_place),
      same(
          "assign_if", 2, reals, [](P p) { return exactly(p, p.condition->holds(p.y) ? p.y : p.x); }, nullptr,
          Needs::condition_in_place),
  };
}

std::vector<Formula> comparison_formulas() {
  return {
      test(
          "isnan", 1, reals, [](P p) { return truth(has_nan(p)); }, [](P p) { return truth(has_nan(p)); }),
      test(
          "isinf", 1, reals, [](P p) { return truth(has_inf(p)); }, [](P p) { return truth(has_inf(p)); }),
      test(
          "isfinite", 1, reals, [](P p) { return truth(std::isfinite(p.x)); },
          [](P p) { return truth(is_finite(first(p))); }),
      test(
          "is_inf_or_nan", 1, reals, [](P p) { return truth(!std::isfinite(p.x)); },
          [](P p) { return truth(!is_finite(first(p))); }),
      test("is_positive", 1, reals, [](P p) { return truth(p.x > 0); }),
      test("signbit", 1, floats, [](P p) { return truth(std::signbit(p.x)); }),
      test("is_negative", 1, reals, [](P p) { return truth(p.x < 0); }),
      test(
          "equal", 2, reals, [](P p) { return truth(p.x == p.y); },
          [](P p) { return truth(first(p) == second(p)); }),
      test(
          "not_equal", 2, reals, [](P p) { return truth(p.x != p.y); },
          [](P p) { return truth(first(p) != second(p)); }),
      test("less", 2, reals, [](P p) { return truth(p.x < p.y); }),
      test("less_equal", 2, reals, [](P p) { return truth(p.x <= p.y); }),
      test("greater", 2, reals, [](P p) { return truth(p.x > p.y); }),
      test("greater_equal", 2, reals, [](P p) { return truth(p.x >= p.y); }),
      with(test("epsilon", 2, floats, [](P p) { return truth(gap(p) <= p.options[0]); }),
           {{"eps", 1e-12L, 1}}),
      with(test("isclose", 2, floats, closeness, complex_closeness),
           {{"rtol", 1e-5L, 0.5}, {"atol", 1e-8L, 0.5}, {"equal_nan", 0, 1}}),
      same("relative_error", 2, floats, [](P p) { return within(p, 2.5, relative_gap(p)); }),
      with(same(
               "binary_relative_error", 2, floats, [](P p) { return truth(relative_gap(p) > p.options[0]); },
               nullptr, Needs::ties),
           {{"threshold", 0, 0.5}}),
      with(same(
               "binary_minimum_absolute_relative_error", 2, floats,
               [](P p) { return truth(relative_gap(p) > p.options[0] && gap(p) >= p.options[1]); }, nullptr,
               Needs::ties),
           {{"threshold", 0, 0.5}, {"min_absolute", 0, 2}}),
  };
}

std::vector<Formula> logic_formulas() {
  constexpr DTypes bitwise = booleans | integers;
  return {
      test("logical_not", 1, reals, [](P p) { return truth(p.x == 0); }),
      test("logical_and", 2, reals, [](P p) { return truth(p.x != 0 && p.y != 0); }),
      test("logical_or", 2, reals, [](P p) { return truth(p.x != 0 || p.y != 0); }),
      test("logical_xor", 2, reals, [](P p) { return truth((p.x != 0) != (p.y != 0)); }),
      same("bitwise_not", 1, bitwise,
           [](P p) { return p.dtype == DType::boolean ? truth(p.x == 0) : wrapped(p, ~bits_of(p.x)); }),
      same("bitwise_and", 2, bitwise, [](P p) { return wrapped(p, bits_of(p.x) & bits_of(p.y)); }),
      same("bitwise_or", 2, bitwise, [](P p) { return wrapped(p, bits_of(p.x) | bits_of(p.y)); }),
      same("bitwise_xor", 2, bitwise, [](P p) { return wrapped(p, bits_of(p.x) ^ bits_of(p.y)); }),
      same(
          "left_shift", 2, integers,
          [](P p) { return wrapped(p, shifts_all_out(p) ? 0 : bits_of(p.x) << bits_of(p.y)); }, nullptr,
          Needs::shift),
      same(
          "right_shift", 2, integers,
          [](P p) {
            return exactly(p, std::floor(std::ldexp(p.x, shifts_all_out(p) ? -99 : -static_cast<int>(p.y))));
          },
          nullptr, Needs::shift),
      same(
          "cyclic_shift_left", 2, integers, [](P p) { return rotated_left(p, bits_of(p.y)); }, nullptr,
          Needs::shift),
      same(
          "cyclic_shift_right", 2, integers, [](P p) { return rotated_left(p, 0 - bits_of(p.y)); }, nullptr,
          Needs::shift),
  };
}

}  // namespace

std::vector<Formula> plain_formulas() {
  std::vector<Formula> all;
  for (const auto family : {arithmetic_formulas, selection_formulas, comparison_formulas, logic_formulas}) {
    for (Formula& formula : family()) all.push_back(std::move(formula));
  }
  return all;
}

}  // namespace opx::test::elementwise
