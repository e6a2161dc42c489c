#include "ops/reduce/formulas.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace opx::test::reduction {
namespace {

using T = const Terms&;

/// A sum, and the sum of its finite terms' magnitudes, by which its error is measured.
struct Sum {
  Real value = 0;
  Real mass = 0;
};

Real count_of(T t) { return static_cast<Real>(t.x.size()); }
bool is_float(T t) { return (floats | complexes).has(t.result); }

/// The library may compute in a type as narrow as f32.
Real working_epsilon(T t) { return part_of(t.result) == DType::f64 ? 0x1p-52L : 0x1p-23L; }

/// Returns a sum's relative bound: a constant for its blocks and its terms' errors, plus the promised log n.
Real sum_error(T t) { return (16 + 2 * std::log2(static_cast<double>(t.x.size()) + 1)) * working_epsilon(t); }

Sum add_up(T t, Real (*term)(Real x, Real y, Real option)) {
  Sum sum;
  Real lost = 0;  // Kahan summation keeps a long total from using up the reference's spare bits.
  for (std::size_t i = 0; i < t.x.size(); ++i) {
    const Real value = term(t.x[i], t.y.empty() ? 0 : t.y[i], t.option);
    const Real before = sum.value;
    sum.value += value - lost;
    lost = std::isfinite(sum.value) ? (sum.value - before) - (value - lost) : 0;
    sum.mass += std::isfinite(value) ? std::abs(value) : 0;
  }
  return sum;
}

Real the_x(Real x, Real /*y*/, Real /*option*/) { return x; }
Real the_y(Real /*x*/, Real y, Real /*option*/) { return y; }
Real magnitude(Real x, Real /*y*/, Real /*option*/) { return std::abs(x); }
Real x_squared(Real x, Real /*y*/, Real /*option*/) { return x * x; }
Real y_squared(Real /*x*/, Real y, Real /*option*/) { return y * y; }
Real x_times_y(Real x, Real y, Real /*option*/) { return x * y; }
Real x_or_zero(Real x, Real /*y*/, Real /*option*/) { return std::isnan(x) ? 0 : x; }
Real x_log_x(Real x, Real /*y*/, Real /*option*/) { return x == 0 ? 0 : x * std::log(x); }

Answer about(T t, Value value, Real mass) {
  return {value, {.ulps = 1, .absolute = std::isfinite(mass) ? sum_error(t) * std::abs(mass) : 0}};
}
Answer about(T t, Real value) { return about(t, value, value); }
Answer scaled(T t, Sum sum, Real divisor = 1) { return about(t, sum.value / divisor, sum.mass / divisor); }
Answer counted(std::ptrdiff_t count) { return {static_cast<Real>(count)}; }

Answer total(T t, Real (*term)(Real, Real, Real), Real divisor = 1) {
  if (complexes.has(t.result)) {
    const Sum real = add_up(t, the_x);
    const Sum imag = add_up(t, the_y);
    return about(t, {real.value / divisor, imag.value / divisor}, (real.mass + imag.mass) / divisor);
  }
  if (is_float(t)) return scaled(t, add_up(t, term), divisor);
  std::uint64_t bits = 0;
  for (const Real x : t.x) bits += bits_of(term(x, 0, 0));
  return {from_bits(t.result, bits)};
}

Answer product(T t) {
  std::uint64_t bits = 1;
  Real value = 1;
  for (const Real x : t.x) is_float(t) ? void(value *= x) : void(bits *= bits_of(x));
  if (!is_float(t)) return {from_bits(t.result, bits)};
  const auto roundings = std::ranges::count_if(t.x, [](Real x) { return std::abs(x) != 1; });
  const Real error = std::min(roundings * working_epsilon(t), sum_error(t) * (1 + count_of(t) / 16));
  return {value, {.ulps = 1, .absolute = std::isfinite(value) ? error * std::abs(value) : 0}};
}

Answer variance(T t, bool root) {
  if (count_of(t) <= t.option) return {not_a_number};
  const Real mean = add_up(t, the_x).value / count_of(t);
  Real spread = 0;
  for (const Real x : t.x) spread += (x - mean) * (x - mean);
  const Real value = spread / (count_of(t) - t.option);
  // Chan, Golub and LeVeque bound the stable methods by the error of the sum, that of rounding the values and
  // their partial means, and the square of the mean's. Subtracting two sums of squares fails this.
  const Real error =
      sum_error(t) * (value + sum_error(t) * mean * mean) +
      4 * working_epsilon(t) * std::abs(mean) * std::sqrt(value * count_of(t) / (count_of(t) - t.option));
  if (std::isnan(error)) return {not_a_number};
  if (!root) return {value, {.ulps = 1, .absolute = error}};
  return {std::sqrt(value),
          {.ulps = 1, .absolute = error >= value ? std::sqrt(error) : error / std::sqrt(value)}};
}

/// Returns the position of the first NaN, or else of the first of the best values.
std::size_t best_place(T t, Real sign, bool by_magnitude) {
  const auto score = [&](std::size_t i) { return sign * (by_magnitude ? std::abs(t.x[i]) : t.x[i]); };
  std::size_t best = 0;
  for (std::size_t i = 1; i < t.x.size() && !std::isnan(t.x[best]); ++i) {
    if (std::isnan(t.x[i]) || score(i) > score(best)) best = i;
  }
  return best;
}

/// Of two zeros, either may be chosen.
Answer extreme(T t, Real sign) {
  const Real best = t.x[best_place(t, sign, false)];
  const auto is_other_zero = [&](Real x) { return x == 0 && std::signbit(x) != std::signbit(best); };
  return {best, {.signed_zeros = best != 0 || std::ranges::none_of(t.x, is_other_zero)}};
}

Answer p_norm(T t) {
  const Real sum = add_up(t, [](Real x, Real, Real p) { return std::pow(std::abs(x), p); }).value;
  const Real value = std::pow(sum, 1 / t.option);
  return about(t, value, value * (1 + 1 / std::abs(t.option)));
}

Answer log_of_entropy(T t) {
  const Sum sum = add_up(t, x_log_x);
  return about(t, std::log(0 - sum.value), sum.mass / sum.value);
}

Answer log_sum_exp(T t) {
  if (t.x.empty()) return {-infinity};
  const Real greatest = t.x[best_place(t, 1, false)];
  if (!std::isfinite(greatest)) return {greatest};
  const Terms shifted{.x = t.x, .option = greatest};
  const Real logarithm =
      std::log(add_up(shifted, [](Real x, Real, Real shift) { return std::exp(x - shift); }).value);
  return about(t, greatest + logarithm, 1 + logarithm);
}

Values places_that_hold(T t) {
  Values places;
  for (std::size_t i = 0; i < t.x.size(); ++i) {
    if (t.condition != nullptr ? t.condition->holds(t.x[i]) : t.x[i] != 0)
      places.push_back(static_cast<Real>(i));
  }
  return places;
}

std::ptrdiff_t holding(T t) { return std::ssize(places_that_hold(t)); }

Real cosine(T t) {
  const Real lengths = std::sqrt(add_up(t, x_squared).value) * std::sqrt(add_up(t, y_squared).value);
  return lengths == 0 && !t.x.empty() ? 0 : add_up(t, x_times_y).value / lengths;
}

Answer jaccard(T t) {
  const Sum lesser = add_up(t, [](Real x, Real y, Real) { return std::isnan(x) || x < y ? x : y; });
  const Sum greater = add_up(t, [](Real x, Real y, Real) { return std::isnan(x) || x > y ? x : y; });
  if (lesser.value == 0 && greater.value == 0 && !t.x.empty()) return {0};
  const Real ratio = lesser.value / greater.value;
  return about(t, 1 - ratio, 1 + (lesser.mass + std::abs(ratio) * greater.mass) / std::abs(greater.value));
}

Real differs(Real x, Real y, Real eps) {
  if (!std::isfinite(x) || !std::isfinite(y)) return x == y ? 0 : 1;
  return std::abs(x - y) <= eps * std::max({1.0L, std::abs(x), std::abs(y)}) ? 0 : 1;
}

Formula distance(const char* op, Answer (*definition)(T), Data data = Data::small) {
  return {op, reals, Gives::real, definition, data, Needs::second_operand};
}

Formula statistic(const char* op, Answer (*definition)(T)) {
  return {op, reals, Gives::real, definition, Data::small, Needs::nothing, "ddof", {1, 0, 2}};
}

Formula position(const char* op, Answer (*definition)(T)) {
  return {op, reals, Gives::i64, definition, Data::wide, Needs::a_value};
}

std::vector<Formula> list_formulas() {
  return {
      {"sum", every_dtype, Gives::total, [](T t) { return total(t, the_x); }},
      {"mean", every_dtype, Gives::real, [](T t) { return total(t, the_x, count_of(t)); }},
      {"prod", reals, Gives::total, product, Data::factors},
      {"max", reals, Gives::same, [](T t) { return extreme(t, 1); }, Data::wide, Needs::a_value},
      {"min", reals, Gives::same, [](T t) { return extreme(t, -1); }, Data::wide, Needs::a_value},
      {"asum", reals, Gives::total, [](T t) { return total(t, magnitude); }},
      {"nansum", reals, Gives::total, [](T t) { return total(t, x_or_zero); }, Data::holes},
      {"nanmean", reals, Gives::real,
       [](T t) {
         return total(t, x_or_zero, std::ranges::count_if(t.x, [](Real x) { return !std::isnan(x); }));
       },
       Data::holes},
      {"amean", reals, Gives::real, [](T t) { return total(t, magnitude, count_of(t)); }},
      {"norm1", reals, Gives::real, [](T t) { return total(t, magnitude); }},
      {"norm2", reals, Gives::real, [](T t) { return about(t, std::sqrt(add_up(t, x_squared).value)); }},
      {"norm_max", reals, Gives::real,
       [](T t) {
         return Answer{t.x.empty() ? 0 : std::abs(t.x[best_place(t, 1, true)]), {.signed_zeros = true}};
       }},
      {"norm_min", reals, Gives::real, [](T t) { return Answer{std::abs(t.x[best_place(t, -1, true)])}; },
       Data::wide, Needs::a_value},
      {"squared_norm", reals, Gives::real, [](T t) { return total(t, x_squared); }, Data::small},
      {"norm_p", reals, Gives::real, p_norm, Data::small, Needs::nothing, "p", {3, 0.5, 1.5}},
      {"entropy", reals, Gives::real, [](T t) { return total(t, x_log_x, -1); }, Data::shares},
      {"log_entropy", reals, Gives::real, log_of_entropy, Data::shares},
      {"shannon_entropy", reals, Gives::real, [](T t) { return total(t, x_log_x, -std::log(2.0L)); },
       Data::shares},
      {"logsumexp", floats, Gives::same, log_sum_exp},
      statistic("var", [](T t) { return variance(t, false); }),
      statistic("stddev", [](T t) { return variance(t, true); }),

      position("argmax", [](T t) { return counted(best_place(t, 1, false)); }),
      position("argmin", [](T t) { return counted(best_place(t, -1, false)); }),
      position("argamax", [](T t) { return counted(best_place(t, 1, true)); }),
      position("argamin", [](T t) { return counted(best_place(t, -1, true)); }),

      {"count", reals, Gives::i64, [](T t) { return counted(holding(t)); }, Data::ties, Needs::condition},
      {"count_nonzero", reals, Gives::i64, [](T t) { return counted(holding(t)); }, Data::ties},
      {"count_zero", reals, Gives::i64, [](T t) { return counted(std::ssize(t.x) - holding(t)); },
       Data::ties},
      {"any", reals, Gives::mask, [](T t) { return counted(holding(t) > 0); }, Data::ties,
       Needs::optional_condition},
      {"all", reals, Gives::mask, [](T t) { return counted(holding(t) == std::ssize(t.x)); }, Data::ties,
       Needs::optional_condition},
      {"first_index", reals, Gives::i64,
       [](T t) { return Answer{holding(t) > 0 ? places_that_hold(t).front() : -1}; }, Data::ties,
       Needs::condition},
      {"last_index", reals, Gives::i64,
       [](T t) { return Answer{holding(t) > 0 ? places_that_hold(t).back() : -1}; }, Data::ties,
       Needs::condition},

      distance("dot", [](T t) { return total(t, x_times_y); }),
      distance("manhattan_distance",
               [](T t) { return total(t, [](Real x, Real y, Real) { return std::abs(x - y); }); }),
      distance("euclidean_distance",
               [](T t) {
                 return about(
                     t, std::sqrt(add_up(t, [](Real x, Real y, Real) { return (x - y) * (x - y); }).value));
               }),
      distance("cosine_similarity", [](T t) { return about(t, cosine(t), 2); }),
      distance("cosine_distance", [](T t) { return about(t, 1 - cosine(t), 2); }),
      distance("jaccard_distance", jaccard, Data::shares),
      distance(
          "hamming_distance",
          [](T t) {
            return total(
                t, [](Real x, Real y, Real) { return x != y ? 1.0L : 0.0L; }, count_of(t));
          },
          Data::ties),
      {"equals_with_eps",
       floats,
       Gives::i64,
       [](T t) { return Answer{add_up(t, differs).value}; },
       Data::ties,
       Needs::second_operand,
       "eps",
       {1e-5, 0.5, 1}},
  };
}

}  // namespace

DType Formula::result_of(DType dtype) const {
  if (gives == Gives::mask) return DType::boolean;
  if (gives == Gives::i64) return DType::i64;
  if (gives == Gives::same || (floats | complexes).has(dtype)) return dtype;
  if (gives == Gives::real) return DType::f64;
  return dtype != DType::boolean && format_of(dtype).lowest == 0 ? DType::u64 : DType::i64;
}

bool Formula::takes_dtype() const {
  return gives != Gives::mask && gives != Gives::i64 && takes.has(DType::i32);
}

const std::vector<Formula>& all_formulas() {
  static const std::vector<Formula> formulas = list_formulas();
  return formulas;
}

const Formula& formula_of(const std::string& op) {
  const auto found = std::ranges::find(all_formulas(), op, &Formula::op);
  if (found == all_formulas().end()) throw std::logic_error(op + " has no formula");
  return *found;
}

}  // namespace opx::test::reduction
