#pragma once

// This header turns a formula into an op: it builds the op's row and defines its public function.

#include <array>
#include <string_view>

#include "backends/formula_id.hpp"
#include "executioner/call.hpp"
#include "executioner/options/by_name.hpp"
#include "executioner/options/options_ref.hpp"
#include "opx/operands.hpp"

namespace opx {

class Execution;

/// Every option but `out` is a parameter of the formula, which takes them in the same order.
struct FormulaOptions {
  FormulaOptions() = default;
  template <HasFields Options>
  explicit FormulaOptions(const Options& options) : all(options) {
    for_each_field(options, [this]<class Field>(std::string_view name, const Field& value) {
      if constexpr (std::is_enum_v<Field>) {
        add(name, static_cast<int>(value));
      } else if constexpr (requires { value.value(); }) {
        add(name, value.value_or(0));
      } else if constexpr (!std::is_same_v<Field, Array>) {
        add(name, value);
      }
    });
  }

  void add(std::string_view name, const Scalar& number) {
    names[count] = name;
    numbers[count++] = number;
  }
  /// Converts the numbers to the dtype that the op computes in.
  [[nodiscard]] Parameters parameters(const Execution& execution) const;

  OptionsRef all;
  std::array<std::string_view, 3> names;
  std::array<Scalar, 3> numbers{0, 0, 0};
  std::size_t count = 0;
};

// Each number of inputs has its own overload, since handling absent inputs would slow a small op. `options`
// is null if the formula has no parameters.
Array run_formula(const Op& op, Input x, const Array& out, const Site& site, const FormulaOptions* options);
Array run_formula(const Op& op, Input x, Input y, const Array& out, const Site& site,
                  const FormulaOptions* options);
Array run_formula(const Op& op, Input x, Input y, Input w, const Array& out, const Site& site,
                  const FormulaOptions* options);

template <class Options, class... Inputs>
[[gnu::always_inline]] inline Array run_elementwise(const Op& op, const Options& options, const Site& site,
                                                    const Inputs&... inputs) {
  if constexpr (std::is_same_v<Options, ElementwiseOptions>) {
    return run_formula(op, inputs..., options.out, site, nullptr);
  } else {
    const FormulaOptions all(options);
    return run_formula(op, inputs..., options.out, site, &all);
  }
}

template <class Options>
Array run_elementwise_call(const Call& call, const Options& options) {
  const auto [x, y, w] = call.inputs;
  if (call.op->operand_count() == 1) return run_elementwise(*call.op, options, call.site, x);
  if (call.op->operand_count() == 2) return run_elementwise(*call.op, options, call.site, x, y);
  return run_elementwise(*call.op, options, call.site, x, y, w);
}

/// Fills in the fields that follow from the formula. A row may set its own operand names and `by_name`.
template <class Formula, class Options = ElementwiseOptions>
consteval Op elementwise(Op op) {
  op.op_class = Formula::inputs == 1 ? OpClass::transform : OpClass::pairwise;
  op.dtypes = formula_dtypes<Formula>;
  if (Formula::inputs == 2 && op.operand_count() == 1) op.operands = {"x", "y"};
  op.takes_numbers = Formula::inputs > 1;
  op.gives = Formula::has(formulas::gives_mask)   ? Gives::mask
             : Formula::has(formulas::gives_part) ? Gives::part
                                                  : Gives::same;
  op.formula = formula_id<Formula>;
  if (!op.by_name.takes_out) op.by_name = calling<run_elementwise_call<Options>>;
  op.sharding = Sharding::by_element;
  op.can_be_fused = true;
  return op;
}

}  // namespace opx

/// Defines the public function `name`, which runs the row of that name in `rows` on one array.
#define OPX_DEFINE_UNARY(rows, name, Options)                     \
  Array name(const Array& x, const Options& options, Site site) { \
    return run_elementwise(row(rows, #name), options, site, x);   \
  }

/// Does the same for two arrays or numbers. `x` and `y` are the parameters' names in the public header.
#define OPX_DEFINE_BINARY(rows, name, x, y, Options)                                    \
  Array name(const Argument& x, const Argument& y, const Options& options, Site site) { \
    return run_elementwise(row(rows, #name), options, site, x, y);                      \
  }

/// Does the same for three arrays or numbers.
#define OPX_DEFINE_TERNARY(rows, name, x, y, w, Options)                                                   \
  Array name(const Argument& x, const Argument& y, const Argument& w, const Options& options, Site site) { \
    return run_elementwise(row(rows, #name), options, site, x, y, w);                                      \
  }
