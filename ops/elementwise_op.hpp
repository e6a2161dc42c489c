#pragma once

// What makes a formula an op: its row of the table, and the function that runs it.

#include <algorithm>
#include <array>
#include <span>

#include "backends/formula_id.hpp"
#include "executioner/call.hpp"
#include "executioner/options/named_call.hpp"
#include "opx/operands.hpp"

namespace opx {

class Execution;

/// An option that is a parameter of the formula.
template <class Options>
struct Parameter {
  const char* name;
  Scalar Options::*member;
};

/// In the order in which the formula takes them. An op that has any specialises this.
template <class Options>
inline constexpr std::array<Parameter<Options>, 0> parameters_of{};

struct NamedNumber {
  const char* name;
  const Scalar* value;
  /// The option is a `bool`.
  bool is_flag = false;
};

using NamedNumbers = std::span<const NamedNumber>;

/// Gives the numbers the dtype that the op computes in.
Parameters convert_parameters(const Execution& execution, NamedNumbers numbers);

// One for each number of inputs, since a small op would notice the work of those that it doesn't have.
Array run_formula(const Op& op, Input x, const Array& out, const Site& site, NamedNumbers numbers);
Array run_formula(const Op& op, Input x, Input y, const Array& out, const Site& site, NamedNumbers numbers);
Array run_formula(const Op& op, Input x, Input y, Input w, const Array& out, const Site& site,
                  NamedNumbers numbers);

template <class Options, class... Inputs>
[[gnu::always_inline]] inline Array run_elementwise(const Op& op, const Options& options, const Site& site,
                                                    const Inputs&... inputs) {
  std::array<NamedNumber, parameters_of<Options>.size()> numbers{};
  std::ranges::transform(parameters_of<Options>, numbers.begin(), [&](const Parameter<Options>& parameter) {
    return NamedNumber{parameter.name, &(options.*parameter.member)};
  });
  return run_formula(op, inputs..., options.out, site, numbers);
}

template <class Options>
Options elementwise_options(NamedCall& call) {
  Options options;
  for (const Parameter<Options>& parameter : parameters_of<Options>)
    call.read(parameter.name, options.*parameter.member);
  call.read("out", options.out);
  call.check_all_read();
  return options;
}

template <class Options>
Results elementwise_by_name(NamedCall& call) {
  const auto options = elementwise_options<Options>(call);
  const auto [x, y, w] = call.call().inputs;
  if (call.op.operand_count() == 1) return run_elementwise(call.op, options, call.site, x);
  if (call.op.operand_count() == 2) return run_elementwise(call.op, options, call.site, x, y);
  return run_elementwise(call.op, options, call.site, x, y, w);
}

/// Fills in what follows from the formula. A row may bring its own operands' names, and its own `by_name`.
template <class Formula, class Options = ElementwiseOptions>
consteval Op elementwise(Op op, Results (*by_name)(NamedCall&) = elementwise_by_name<Options>) {
  op.op_class = Formula::inputs == 1 ? OpClass::transform : OpClass::pairwise;
  op.dtypes = formula_dtypes<Formula>;
  if (Formula::inputs == 2 && op.operand_count() == 1) op.operands = {"x", "y"};
  op.takes_numbers = Formula::inputs > 1;
  op.gives = Formula::has(formulas::gives_mask)   ? Gives::mask
             : Formula::has(formulas::gives_part) ? Gives::part
                                                  : Gives::same;
  op.formula = formula_id<Formula>;
  op.by_name = by_name;
  op.can_be_fused = true;
  return op;
}

}  // namespace opx
