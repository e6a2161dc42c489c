#pragma once

#include <functional>
#include <string>
#include <vector>

#include "opx/condition.hpp"
#include "support/numbers.hpp"

namespace opx::test {

/// A condition, paired with its meaning in plain C++.
struct Predicate {
  Condition condition;
  std::function<bool(Real)> holds;
  std::string text;
};

/// Returns all sixteen conditions for elements of `dtype`, with this value and epsilon where they take one.
std::vector<Predicate> predicates(DType dtype, Real value, double epsilon = cond::default_epsilon);

const Predicate& above_zero();

Predicate both(const Predicate& left, const Predicate& right);
Predicate either(const Predicate& left, const Predicate& right);
Predicate opposite(const Predicate& predicate);

}  // namespace opx::test
