#pragma once

/// @file
/// Conditions, which are tests of one element. Ops such as `count`, `match` and `replace_where` take them.
///
/// In the comments below, x is the element. A NaN meets only `nan`, `not_equal` and `not_finite`.

#include <cstdint>
#include <memory>
#include <utility>

#include "opx/export.hpp"
#include "opx/scalar.hpp"

namespace opx {

namespace detail {
struct ConditionAccess;

enum class Test : std::uint8_t {
  eps_equals,
  eps_not_equals,
  less,
  greater,
  less_equal,
  greater_equal,
  abs_less,
  abs_greater,
  infinite,
  nan,
  equal,
  not_equal,
  abs_greater_equal,
  abs_less_equal,
  finite,
  not_finite
};
}  // namespace detail

/// A test of one element of a real array. Make one with a function of `opx::cond`, and join up to 256 with
/// `&&`, `||` and `!`. Its value is converted to the array's dtype as any `Scalar` is.
class OPX_API Condition {
 public:
  /// The functions of `opx::cond` call this. Use them instead.
  explicit Condition(detail::Test test, const Scalar& value = 0, double epsilon = 0)
      : value_(value), epsilon_(epsilon), test_(test) {}

  /// Returns a condition that holds where both do.
  friend Condition operator&&(const Condition& left, const Condition& right) {
    return {Join::both, left, right};
  }
  /// Returns a condition that holds where either does.
  friend Condition operator||(const Condition& left, const Condition& right) {
    return {Join::either, left, right};
  }
  /// Returns a condition that holds where this one doesn't.
  friend Condition operator!(Condition condition) {
    condition.negated_ = !condition.negated_;
    return condition;
  }

 private:
  friend class ConditionCompiler;
  friend struct detail::ConditionAccess;

  enum class Join : std::uint8_t { none, both, either };

  Condition(Join join, const Condition& left, const Condition& right);

  Scalar value_ = 0;
  double epsilon_ = 0;
  detail::Test test_{};
  Join join_ = Join::none;
  bool negated_ = false;
  int terms_ = 1;
  std::shared_ptr<const std::pair<Condition, Condition>> parts_;
};

/// The functions that make conditions.
namespace cond {

/// The tolerance of `eps_equals` and `eps_not_equals`, unless one is given.
inline constexpr double default_epsilon = 1e-5;

/// Holds where `abs(x - value) <= epsilon`. The difference is taken in `f64` for floats, and exactly for
/// integers.
inline Condition eps_equals(const Scalar& value = 0, double epsilon = default_epsilon) {
  return Condition(detail::Test::eps_equals, value, epsilon);
}
/// Holds where `abs(x - value) > epsilon`.
inline Condition eps_not_equals(const Scalar& value = 0, double epsilon = default_epsilon) {
  return Condition(detail::Test::eps_not_equals, value, epsilon);
}
/// Holds where `x == value`.
inline Condition equal(const Scalar& value = 0) { return Condition(detail::Test::equal, value); }
/// Holds where `x != value`.
inline Condition not_equal(const Scalar& value = 0) { return Condition(detail::Test::not_equal, value); }
/// Holds where `x < value`.
inline Condition less(const Scalar& value = 0) { return Condition(detail::Test::less, value); }
/// Holds where `x > value`.
inline Condition greater(const Scalar& value = 0) { return Condition(detail::Test::greater, value); }
/// Holds where `x <= value`.
inline Condition less_equal(const Scalar& value = 0) { return Condition(detail::Test::less_equal, value); }
/// Holds where `x >= value`.
inline Condition greater_equal(const Scalar& value = 0) {
  return Condition(detail::Test::greater_equal, value);
}
/// Holds where `abs(x) < value`.
inline Condition abs_less(const Scalar& value = 0) { return Condition(detail::Test::abs_less, value); }
/// Holds where `abs(x) > value`.
inline Condition abs_greater(const Scalar& value = 0) { return Condition(detail::Test::abs_greater, value); }
/// Holds where `abs(x) <= value`.
inline Condition abs_less_equal(const Scalar& value = 0) {
  return Condition(detail::Test::abs_less_equal, value);
}
/// Holds where `abs(x) >= value`.
inline Condition abs_greater_equal(const Scalar& value = 0) {
  return Condition(detail::Test::abs_greater_equal, value);
}
/// Holds where x is NaN.
inline Condition nan() { return Condition(detail::Test::nan); }
/// Holds where x is Inf or -Inf.
inline Condition infinite() { return Condition(detail::Test::infinite); }
/// Holds where x is neither NaN nor infinite.
inline Condition finite() { return Condition(detail::Test::finite); }
/// Holds where x is NaN or infinite.
inline Condition not_finite() { return Condition(detail::Test::not_finite); }

}  // namespace cond
}  // namespace opx
