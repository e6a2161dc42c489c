#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/support/numbers.hpp"
#include "opx/condition.hpp"

namespace opx::test {

/// A condition, beside its meaning in plain C++.
struct Predicate {
  Condition condition;
  std::function<bool(Real)> holds;
  std::string text;
};

/// All sixteen conditions, for elements of `dtype`. Those that take a value or an epsilon get these.
std::vector<Predicate> predicates(DType dtype, Real value, double epsilon = cond::default_epsilon);

Predicate both(const Predicate& left, const Predicate& right);
Predicate either(const Predicate& left, const Predicate& right);
Predicate opposite(const Predicate& predicate);

}  // namespace opx::test
