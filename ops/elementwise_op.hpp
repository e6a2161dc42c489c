#pragma once

// What makes a formula an op: its row of the table, and the function that runs it.

#include <algorithm>
#include <array>
#include <span>

#include "backends/formula_id.hpp"
#include "executioner/call.hpp"
#include "executioner/named_call.hpp"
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
};

/// Gives the numbers the dtype that the op computes in.
Parameters convert_parameters(const Execution& execution, std::span<const NamedNumber> numbers);

Array run_elementwise(const Call& call, const ElementwiseOptions& options,
                      std::span<const NamedNumber> numbers = {});

template <class Options>
Array run_elementwise(const Call& call, const Options& options) {
  std::array<NamedNumber, parameters_of<Options>.size()> numbers{};
  std::ranges::transform(parameters_of<Options>, numbers.begin(), [&](const Parameter<Options>& parameter) {
    return NamedNumber{parameter.name, &(options.*parameter.member)};
  });
  return run_elementwise(call, {options.out}, numbers);
}

template <class Options>
Options read_options(NamedCall& call) {
  Options options;
  for (const Parameter<Options>& parameter : parameters_of<Options>)
    call.read(parameter.name, options.*parameter.member);
  call.read("out", options.out);
  call.check_all_read();
  return options;
}

template <class Options>
Results elementwise_by_name(NamedCall& call) {
  const auto options = read_options<Options>(call);
  return run_elementwise(call.call(), options);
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
  return op;
}

}  // namespace opx
