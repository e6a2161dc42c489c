#include "support/predicate.hpp"

#include <cmath>

namespace opx::test {

std::vector<Predicate> predicates(DType dtype, Real value, double epsilon) {
  const bool is_float = format_of(dtype).is_float;
  const Scalar given = scalar_for(dtype, value);
  const Real rounded = is_float ? round_to(dtype, static_cast<double>(value)) : value;
  const bool is_normal =
      std::isfinite(rounded) && std::abs(rounded) >= std::ldexp(1.0L, format_of(dtype).min_exponent);
  const Real v = is_normal ? rounded : as_operand(dtype, value);
  const auto distance = [=](Real x) -> Real {
    if (is_float) return std::abs(static_cast<double>(x) - static_cast<double>(v));
    return std::abs(x - v);
  };
  const std::string of = "(" + to_string(given) + ")";
  const std::string within = "(" + to_string(given) + ", " + to_string(Scalar(epsilon)) + ")";
  return {
      {cond::eps_equals(given, epsilon), [=](Real x) { return distance(x) <= epsilon; },
       "eps_equals" + within},
      {cond::eps_not_equals(given, epsilon), [=](Real x) { return distance(x) > epsilon; },
       "eps_not_equals" + within},
      {cond::less(given), [=](Real x) { return x < v; }, "less" + of},
      {cond::greater(given), [=](Real x) { return x > v; }, "greater" + of},
      {cond::less_equal(given), [=](Real x) { return x <= v; }, "less_equal" + of},
      {cond::greater_equal(given), [=](Real x) { return x >= v; }, "greater_equal" + of},
      {cond::abs_less(given), [=](Real x) { return std::abs(x) < v; }, "abs_less" + of},
      {cond::abs_greater(given), [=](Real x) { return std::abs(x) > v; }, "abs_greater" + of},
      {cond::infinite(), [](Real x) { return std::isinf(x); }, "infinite()"},
      {cond::nan(), [](Real x) { return std::isnan(x); }, "nan()"},
      {cond::equal(given), [=](Real x) { return x == v; }, "equal" + of},
      {cond::not_equal(given), [=](Real x) { return x != v; }, "not_equal" + of},
      {cond::abs_greater_equal(given), [=](Real x) { return std::abs(x) >= v; }, "abs_greater_equal" + of},
      {cond::abs_less_equal(given), [=](Real x) { return std::abs(x) <= v; }, "abs_less_equal" + of},
      {cond::finite(), [](Real x) { return std::isfinite(x); }, "finite()"},
      {cond::not_finite(), [](Real x) { return !std::isfinite(x); }, "not_finite()"},
  };
}

const Predicate& above_zero() {
  static const Predicate predicate{cond::greater(0), [](Real x) { return x > 0; }, "greater(0)"};
  return predicate;
}

Predicate both(const Predicate& left, const Predicate& right) {
  return {left.condition && right.condition,
          [a = left.holds, b = right.holds](Real x) { return a(x) && b(x); },
          "(" + left.text + " && " + right.text + ")"};
}

Predicate either(const Predicate& left, const Predicate& right) {
  return {left.condition || right.condition,
          [a = left.holds, b = right.holds](Real x) { return a(x) || b(x); },
          "(" + left.text + " || " + right.text + ")"};
}

Predicate opposite(const Predicate& predicate) {
  return {!predicate.condition, [holds = predicate.holds](Real x) { return !holds(x); },
          "!" + predicate.text};
}

}  // namespace opx::test
