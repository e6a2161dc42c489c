#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "ops/support/numbers.hpp"
#include "ops/support/predicate.hpp"
#include "opx/elementwise.hpp"
#include "opx/reduce.hpp"

// The reference's table: what each op makes of the values behind one element of its result.

namespace opx::test {

/// The true value of one element, and how far from it the library's may be.
struct Answer {
  Real value = 0;
  /// Infinite where the order of the arithmetic decides between a number and an overflow.
  Real slack = 0;
  /// More slack, in units of the result's last place.
  float ulps = 0;
  bool any_sign_of_zero = false;
};

/// What one element of a result is made from: an element of each operand, or all that are reduced to it.
struct Terms {
  std::span<const Real> values{};
  DType result = DType::f32;
  std::int64_t ddof = 0;
  const Predicate* predicate = nullptr;
};

enum class Takes : std::uint8_t { floats, numbers, all };

/// The result's dtype. `total` widens integers to 64 bits, and `real` turns them into f64.
enum class Gives : std::uint8_t { same, total, real, i64, mask };

using TransformFunction = Array (*)(const Array&, const ElementwiseOptions&, Site);
using PairwiseFunction = Array (*)(const Argument&, const Argument&, const ElementwiseOptions&, Site);
using MatchFunction = Array (*)(const Array&, const Condition&, const ElementwiseOptions&, Site);
using ReduceFunction = Array (*)(const Array&, const ReduceOptions&, Site);
using StatisticsFunction = Array (*)(const Array&, const StatisticsOptions&, Site);
using IndexFunction = Array (*)(const Array&, const IndexOptions&, Site);
using CountFunction = Array (*)(const Array&, const Condition&, const IndexOptions&, Site);

struct Op {
  std::string_view name;
  std::variant<TransformFunction, PairwiseFunction, MatchFunction, ReduceFunction, StatisticsFunction,
               IndexFunction, CountFunction>
      function;
  Takes takes;
  Gives gives;
  Answer (*formula)(const Terms&);
  /// Whether reducing nothing is an error.
  bool needs_a_value = false;

  template <class... Functions>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<Functions>(function) || ...);
  }
  [[nodiscard]] bool reduces() const { return !is<TransformFunction, PairwiseFunction, MatchFunction>(); }
  [[nodiscard]] bool has_condition() const { return is<MatchFunction, CountFunction>(); }
  [[nodiscard]] bool has_dtype_option() const { return is<ReduceFunction, StatisticsFunction>(); }
  [[nodiscard]] int arity() const { return is<PairwiseFunction>() ? 2 : 1; }
  [[nodiscard]] bool accepts(DType dtype) const;
};

/// Throws for an op that has no reference.
const Op& op_named(std::string_view name);

// The ops that stand for their kinds in the deep checks of layout, overlap and panic. tests/catalogue has
// a reference for every op.
std::vector<Op> all_ops();
std::vector<Op> elementwise_ops();
std::vector<Op> reductions();

}  // namespace opx::test
