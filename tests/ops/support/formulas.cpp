#include "ops/support/formulas.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>
#include <string>

#include "opx/config.hpp"

namespace opx::test {
namespace {

constexpr Answer anything{.slack = infinity};

bool is_float(const Terms& terms) { return format_of(terms.result).is_float; }

// Elementwise ops

// In double, whose rounding is f64's own, and too fine to disturb a second one to f32 or less.
template <class Operator>
Answer arithmetic(const Terms& terms) {
  const Real x = terms.values[0];
  const Real y = terms.values[1];
  if (is_float(terms)) return {Operator()(static_cast<double>(x), static_cast<double>(y))};
  return {from_bits(terms.result, Operator()(bits_of(x), bits_of(y)))};
}

Answer quotient(const Terms& terms) {
  if (is_float(terms)) return arithmetic<std::divides<>>(terms);
  const Real x = terms.values[0];
  const Real y = terms.values[1];
  const std::uint64_t magnitude = bits_of(std::abs(x)) / bits_of(std::abs(y));
  return {from_bits(terms.result, (x < 0) == (y < 0) ? magnitude : 0 - magnitude)};
}

Answer negated(const Terms& terms) {
  const Real x = terms.values[0];
  return {is_float(terms) ? -x : from_bits(terms.result, 0 - bits_of(x))};
}

Answer magnitude(const Terms& terms) {
  return std::signbit(terms.values[0]) ? negated(terms) : Answer{terms.values[0]};
}

Answer root(const Terms& terms) { return {std::sqrt(static_cast<double>(terms.values[0]))}; }

Answer approximately(const Terms& terms, Real value, float ulps) {
  // These functions are exact at zero and at the infinities, and wherever they give zero.
  if (terms.values[0] == 0 || std::isinf(terms.values[0]) || value == 0) return {value};
  // A 16-bit result is an f32 one, rounded.
  return {.value = value, .ulps = format_of(terms.result).bytes == 2 ? 0.501F : ulps};
}

// CUDA's exp and tanh are within 2 ULP of the rounded value, so 2.5 of the true one. A sigmoid may lie at the
// top of a binade, where that is twice as many, and it rounds twice more.
float allowed(float on_cpu, float on_gpu) { return default_device() == Device::cpu() ? on_cpu : on_gpu; }

Answer exponential(const Terms& terms) {
  return approximately(terms, std::exp(terms.values[0]), allowed(2, 2.5));
}
Answer logarithm(const Terms& terms) { return approximately(terms, std::log(terms.values[0]), 2); }
Answer hyperbolic_tangent(const Terms& terms) {
  return approximately(terms, std::tanh(terms.values[0]), allowed(2, 2.5));
}
Answer logistic(const Terms& terms) {
  return approximately(terms, 1 / (1 + std::exp(-terms.values[0])), allowed(4, 6.5));
}

// Selections

template <class Better>
Answer position_of(const Terms& terms) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < terms.values.size() && !std::isnan(terms.values[best]); ++i) {
    if (std::isnan(terms.values[i]) || Better()(terms.values[i], terms.values[best])) best = i;
  }
  return {static_cast<Real>(best)};
}

template <class Better>
Answer extreme(const Terms& terms) {
  const auto best = static_cast<std::size_t>(position_of<Better>(terms).value);
  const auto other_zero = [&](Real x) {
    return x == 0 && std::signbit(x) != std::signbit(terms.values[best]);
  };
  return {.value = terms.values[best], .any_sign_of_zero = std::ranges::any_of(terms.values, other_zero)};
}

Answer largest_magnitude(const Terms& terms) {
  Real largest = 0;
  for (const Real x : terms.values) {
    if (std::isnan(x) || std::abs(x) > largest) largest = std::abs(x);
  }
  return {largest};
}

Answer matches(const Terms& terms) {
  return {static_cast<Real>(std::ranges::count_if(terms.values, std::cref(terms.predicate->holds)))};
}

// Totals

// The narrowest type that the library may compute in.
DType accumulator(const Terms& terms) { return terms.result == DType::f64 ? DType::f64 : DType::f32; }

// The relative error allowed to a sum: a constant for its blocks, and the log n that is promised.
Real sum_error(const Terms& terms) {
  return (16 + 2 * std::log2(static_cast<double>(terms.values.size()) + 1)) * ulp(accumulator(terms), 1);
}

Answer rounded(Real value, Real slack) {
  return {.value = value, .slack = std::isfinite(value) ? slack : 0, .ulps = 1, .any_sign_of_zero = true};
}

template <class Term>
Real add_up(const Terms& terms, Term term) {
  Real total = 0;
  for (const Real x : terms.values) total += term(x);
  return total;
}

Answer total(const Terms& terms) {
  if (!is_float(terms)) {
    std::uint64_t bits = 0;
    for (const Real x : terms.values) bits += bits_of(x);
    return {from_bits(terms.result, bits)};
  }
  const Real mass = add_up(terms, [](Real x) { return std::isfinite(x) ? std::abs(x) : 0; });
  if (mass > format_of(accumulator(terms)).highest) return anything;
  return rounded(add_up(terms, std::identity()), sum_error(terms) * mass);
}

Answer average(const Terms& terms) {
  if (terms.values.empty()) return {not_a_number};
  const Answer sum = total(terms);
  const auto count = static_cast<Real>(terms.values.size());
  return rounded(sum.value / count, sum.slack / count);
}

Answer product(const Terms& terms) {
  if (!is_float(terms)) {
    std::uint64_t bits = 1;
    for (const Real x : terms.values) bits *= bits_of(x);
    return {from_bits(terms.result, bits)};
  }
  const Real limit = format_of(accumulator(terms)).highest / 8;
  Real value = 1;
  Real growth = 1;
  Real decay = 1;
  Real roundings = 0;
  for (const Real x : terms.values) {
    value *= x;
    if (!std::isnormal(x) || std::abs(x) == 1) continue;
    (std::abs(x) > 1 ? growth : decay) *= std::abs(x);
    if (growth > limit || decay < 1 / limit) return anything;
    ++roundings;
  }
  return rounded(value, roundings * ulp(accumulator(terms), 1) * std::abs(value));
}

Answer total_magnitude(const Terms& terms) {
  const Real value = add_up(terms, [](Real x) { return std::abs(x); });
  return rounded(value, sum_error(terms) * value);
}

Answer length(const Terms& terms) {
  const Real value = std::sqrt(add_up(terms, [](Real x) { return x * x; }));
  return rounded(value, sum_error(terms) * value);
}

Answer variance(const Terms& terms) {
  const auto count = static_cast<Real>(terms.values.size());
  if (count <= terms.ddof) return {not_a_number};
  const Real mean = add_up(terms, std::identity()) / count;
  const Real spread = add_up(terms, [=](Real x) { return (x - mean) * (x - mean); });
  if (std::isnan(spread)) return {not_a_number};
  if (spread > format_of(accumulator(terms)).highest / 8) return anything;
  // Chan, Golub and LeVeque's bounds for the stable methods: the error of the sum, that of rounding the
  // values and their partial means, and the square of the mean's. Subtracting two sums of squares fails this.
  const Real squares = add_up(terms, [](Real x) { return x * x; });
  const Real error = sum_error(terms);
  const Real slack =
      error * spread + 4 * ulp(accumulator(terms), 1) * std::sqrt(spread * squares) + error * error * squares;
  return rounded(spread / (count - terms.ddof), slack / (count - terms.ddof));
}

Answer deviation(const Terms& terms) {
  const Answer square = variance(terms);
  const Real value = std::sqrt(square.value);
  return rounded(value, square.slack >= square.value ? std::sqrt(square.slack) : square.slack / value);
}

constexpr std::array table{
    Op{"abs", &opx::abs, Takes::numbers, Gives::same, magnitude},
    Op{"negative", &opx::negative, Takes::numbers, Gives::same, negated},
    Op{"sqrt", &opx::sqrt, Takes::floats, Gives::same, root},
    Op{"exp", &opx::exp, Takes::floats, Gives::same, exponential},
    Op{"log", &opx::log, Takes::floats, Gives::same, logarithm},
    Op{"tanh", &opx::tanh, Takes::floats, Gives::same, hyperbolic_tangent},
    Op{"sigmoid", &opx::sigmoid, Takes::floats, Gives::same, logistic},
    Op{"add", &opx::add, Takes::numbers, Gives::same, arithmetic<std::plus<>>},
    Op{"subtract", &opx::subtract, Takes::numbers, Gives::same, arithmetic<std::minus<>>},
    Op{"multiply", &opx::multiply, Takes::numbers, Gives::same, arithmetic<std::multiplies<>>},
    Op{"divide", &opx::divide, Takes::numbers, Gives::same, quotient},
    Op{"maximum", &opx::maximum, Takes::all, Gives::same, extreme<std::greater<>>},
    Op{"minimum", &opx::minimum, Takes::all, Gives::same, extreme<std::less<>>},
    Op{"match", &opx::match, Takes::all, Gives::mask, matches},
    Op{"sum", &opx::sum, Takes::all, Gives::total, total},
    Op{"prod", &opx::prod, Takes::all, Gives::total, product},
    Op{"max", &opx::max, Takes::all, Gives::same, extreme<std::greater<>>, true},
    Op{"min", &opx::min, Takes::all, Gives::same, extreme<std::less<>>, true},
    Op{"mean", &opx::mean, Takes::all, Gives::real, average},
    Op{"norm1", &opx::norm1, Takes::all, Gives::real, total_magnitude},
    Op{"norm2", &opx::norm2, Takes::all, Gives::real, length},
    Op{"norm_max", &opx::norm_max, Takes::all, Gives::real, largest_magnitude},
    Op{"var", &opx::var, Takes::all, Gives::real, variance},
    Op{"stddev", &opx::stddev, Takes::all, Gives::real, deviation},
    Op{"argmax", &opx::argmax, Takes::all, Gives::i64, position_of<std::greater<>>, true},
    Op{"argmin", &opx::argmin, Takes::all, Gives::i64, position_of<std::less<>>, true},
    Op{"count", &opx::count, Takes::all, Gives::i64, matches},
};

}  // namespace

bool Op::accepts(DType dtype) const {
  if (takes == Takes::floats) return format_of(dtype).is_float;
  return takes == Takes::all || dtype != DType::boolean;
}

const Op& op_named(std::string_view name) {
  for (const Op& op : table) {
    if (op.name == name) return op;
  }
  throw std::logic_error(std::string(name) + " has no reference: add a row to " __FILE__);
}

std::vector<Op> all_ops() { return {table.begin(), table.end()}; }

std::vector<Op> elementwise_ops() {
  std::vector<Op> found = all_ops();
  std::erase_if(found, [](const Op& op) { return op.reduces(); });
  return found;
}

std::vector<Op> reductions() {
  std::vector<Op> found = all_ops();
  std::erase_if(found, [](const Op& op) { return !op.reduces(); });
  return found;
}

}  // namespace opx::test
