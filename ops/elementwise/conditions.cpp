#include "ops/elementwise/conditions.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "array/elements/convert.hpp"

namespace opx {
namespace {

constexpr int max_terms = 256;

/// Maps the values of a compute dtype, in order, to consecutive keys. Both zeros are 0, and NaN has no key.
class Keys {
 public:
  explicit Keys(DType dtype)
      : dtype_(dtype),
        is_float_(dtypes::floats.has(dtype)),
        is_unsigned_(dtypes::unsigned_integers.has(dtype)) {
    const std::uint64_t all_bits = ~std::uint64_t{0} >> (64 - 8 * size_of(dtype));
    sign_bit_ = all_bits / 2 + 1;
    if (is_float_) {
      highest = of(dtype == DType::f32 ? Constant::of(HUGE_VALF) : Constant::of(HUGE_VAL));
      lowest = -highest;
    } else {
      highest = static_cast<std::int64_t>(all_bits / 2);
      lowest = -highest - 1;
    }
  }

  [[nodiscard]] bool is_float() const { return is_float_; }
  [[nodiscard]] bool is_unsigned() const { return is_unsigned_; }

  [[nodiscard]] std::int64_t of(Constant value) const {
    const auto bits = value.as<std::uint64_t>();
    if (is_float_)
      return (bits & sign_bit_) != 0 ? -static_cast<std::int64_t>(bits ^ sign_bit_)
                                     : static_cast<std::int64_t>(bits);
    return static_cast<std::int64_t>((is_unsigned_ ? bits : bits ^ sign_bit_) - sign_bit_);
  }

  [[nodiscard]] std::uint64_t bits(std::int64_t key) const {
    if (is_float_ && key < 0) return static_cast<std::uint64_t>(-key) | sign_bit_;
    return static_cast<std::uint64_t>(key) + (is_unsigned_ ? sign_bit_ : 0);
  }

  /// Returns whether the values of two keys differ by more than `epsilon`. `high` is at least `low`.
  [[nodiscard]] bool exceeds_by_more_than(std::int64_t high, std::int64_t low, double epsilon) const {
    if (is_float_) return number(high) - number(low) > epsilon;
    return static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) >
           convert<std::uint64_t>(epsilon);
  }

  std::int64_t lowest;
  std::int64_t highest;

 private:
  [[nodiscard]] double number(std::int64_t key) const {
    return dtype_ == DType::f32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits(key)))
                                : std::bit_cast<double>(bits(key));
  }

  DType dtype_;
  bool is_float_;
  bool is_unsigned_;
  std::uint64_t sign_bit_;
};

/// A set of values, stored as whether it has the lowest key and the keys at which membership changes.
struct ValueSet {
  bool starts_inside = false;
  Dims changes{};
  bool has_nan = false;

  ValueSet operator!() const { return {!starts_inside, changes, !has_nan}; }
  /// Returns the complement of the set, without NaN.
  [[nodiscard]] ValueSet other_numbers() const { return {!starts_inside, changes, false}; }

  ValueSet operator&&(const ValueSet& other) const {
    ValueSet both{starts_inside && other.starts_inside, {}, has_nan && other.has_nan};
    const std::int64_t* left = changes.begin();
    const std::int64_t* right = other.changes.begin();
    bool in_left = starts_inside;
    bool in_right = other.starts_inside;
    while (left != changes.end() || right != other.changes.end()) {
      const bool left_is_next = right == other.changes.end() || (left != changes.end() && *left <= *right);
      const std::int64_t key = left_is_next ? *left : *right;
      const bool was_inside = in_left && in_right;
      if (left_is_next) {
        in_left = !in_left;
        ++left;
      }
      if (right != other.changes.end() && *right == key) {
        in_right = !in_right;
        ++right;
      }
      if ((in_left && in_right) != was_inside) both.changes.push_back(key);
    }
    return both;
  }

  ValueSet operator||(const ValueSet& other) const { return !(!*this && !other); }
};

}  // namespace

class ConditionCompiler {
  using Test = detail::Test;

 public:
  ConditionCompiler(DType dtype, const Call& call)
      : dtype_(dtype), keys_(compute_dtype(dtype)), call_(call) {}

  [[nodiscard]] Intervals intervals(const Condition& condition) const {
    const ValueSet set = evaluate(condition);
    Intervals result;
    // An integer set that starts inside is tested by its gaps, which never outnumber its intervals.
    result.inverted = keys_.is_float() ? set.has_nan : set.starts_inside && !set.changes.empty();
    bool inside = set.starts_inside != result.inverted;
    if (!inside && set.changes.empty()) return nothing(result.inverted);

    const auto add = [&](std::int64_t key) {
      result.ends.push_back(static_cast<std::int64_t>(keys_.bits(key)));
    };
    if (inside) add(keys_.lowest);
    for (const std::int64_t key : set.changes) {
      add(inside ? key - 1 : key);
      inside = !inside;
    }
    if (inside) add(keys_.highest);
    return result;
  }

 private:
  /// Floats get an interval that ends before it starts. Integers can't have one, but they have no NaN either,
  /// so they get the inverse of their whole range.
  [[nodiscard]] Intervals nothing(bool inverted) const {
    if (keys_.is_float()) return {{keys_.bits(keys_.highest), keys_.bits(keys_.lowest)}, inverted};
    return {{keys_.bits(keys_.lowest), keys_.bits(keys_.highest)}, true};
  }

  [[nodiscard]] ValueSet evaluate(const Condition& condition) const {
    ValueSet set;
    if (condition.join_ == Condition::Join::both) {
      set = evaluate(condition.parts_->first) && evaluate(condition.parts_->second);
    } else if (condition.join_ == Condition::Join::either) {
      set = evaluate(condition.parts_->first) || evaluate(condition.parts_->second);
    } else {
      set = test(condition);
    }
    return condition.negated_ ? !set : set;
  }

  [[nodiscard]] ValueSet test(const Condition& condition) const {
    const std::int64_t key = keys_.of(call_.operand(condition.value_, dtype_, true, "the condition's value"));
    if (key < keys_.lowest || key > keys_.highest)
      return condition.test_ == Test::not_equal ? !ValueSet() : ValueSet();  // The value is NaN.

    switch (condition.test_) {
      case Test::eps_equals:
        return is_infinite(key) ? ValueSet() : far_from(key, condition.epsilon_).other_numbers();
      case Test::eps_not_equals: return far_from(key, condition.epsilon_);
      case Test::less: return at_least(key).other_numbers();
      case Test::greater: return above(key);
      case Test::less_equal: return above(key).other_numbers();
      case Test::greater_equal: return at_least(key);
      case Test::equal: return at_least(key) && !above(key);
      case Test::not_equal: return !at_least(key) || above(key);
      case Test::abs_less: return magnitude_at_least(key).other_numbers();
      case Test::abs_greater: return magnitude_above(key);
      case Test::abs_less_equal: return magnitude_above(key).other_numbers();
      case Test::abs_greater_equal: return magnitude_at_least(key);
      case Test::infinite: return infinities();
      case Test::finite: return infinities().other_numbers();
      case Test::not_finite: return !infinities().other_numbers();
      default: return {.has_nan = true};
    }
  }

  [[nodiscard]] ValueSet at_least(std::int64_t key) const {
    return key == keys_.lowest ? ValueSet{true} : ValueSet{false, {key}};
  }
  [[nodiscard]] ValueSet above(std::int64_t key) const {
    return key == keys_.highest ? ValueSet() : at_least(key + 1);
  }

  [[nodiscard]] ValueSet magnitude_at_least(std::int64_t key) const {
    if (keys_.is_unsigned()) return at_least(key);
    return key <= 0 ? ValueSet{true} : at_least(key) || above(-key).other_numbers();
  }

  [[nodiscard]] ValueSet magnitude_above(std::int64_t key) const {
    if (keys_.is_unsigned()) return above(key);
    return key < 0 ? ValueSet{true} : above(key) || at_least(-key).other_numbers();
  }

  [[nodiscard]] bool is_infinite(std::int64_t key) const {
    return keys_.is_float() && std::abs(key) == keys_.highest;
  }
  [[nodiscard]] ValueSet infinities() const {
    return keys_.is_float() ? magnitude_at_least(keys_.highest) : ValueSet();
  }

  [[nodiscard]] ValueSet far_from(std::int64_t key, double epsilon) const {
    if (!(epsilon >= 0) || std::isinf(epsilon))
      call_.refuse<ConfigError>("the condition's epsilon is {}. Use a finite one, from 0.", epsilon);
    const std::int64_t top = last_near(key, keys_.highest, [&](std::int64_t other) {
      return keys_.exceeds_by_more_than(other, key, epsilon);
    });
    const std::int64_t bottom = last_near(key, keys_.lowest, [&](std::int64_t other) {
      return keys_.exceeds_by_more_than(key, other, epsilon);
    });
    return above(top) || at_least(bottom).other_numbers();
  }

  /// Bisects from `near` to `end` for the last key that isn't far.
  template <class IsFar>
  static std::int64_t last_near(std::int64_t near, std::int64_t end, IsFar is_far) {
    if (!is_far(end)) return end;
    for (std::int64_t middle = std::midpoint(near, end); middle != near; middle = std::midpoint(near, end))
      (is_far(middle) ? end : near) = middle;
    return near;
  }

  DType dtype_;
  Keys keys_;
  const Call& call_;
};

Condition::Condition(Join join, const Condition& left, const Condition& right)
    : join_(join), terms_(left.terms_ + right.terms_) {
  if (terms_ > max_terms)
    throw ConfigError(
        fmt::format("A condition may join {} tests, and this one has {}. Use several.", max_terms, terms_));
  parts_ = std::make_shared<std::pair<Condition, Condition>>(left, right);
}

Intervals compile(const Condition& condition, DType dtype, const Call& call) {
  return ConditionCompiler(dtype, call).intervals(condition);
}

}  // namespace opx
