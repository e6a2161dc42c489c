#pragma once

// These formulas compute one element of each reduction's or distance's result from its terms.

#include <cstdint>
#include <optional>
#include <vector>

#include "support/predicate.hpp"
#include "support/sweep/sweep.hpp"

namespace opx::test::reduction {

struct Terms {
  DType result = DType::f64;
  Values x{};
  /// The second operand's values, or the imaginary parts of the first.
  Values y{};
  /// The value of the formula's option.
  Real option = 0;
  /// With no condition, a value counts if it isn't 0.
  const Predicate* condition = nullptr;
};

/// The result's dtype. `total` widens integers to 64 bits, and `real` turns them into f64.
enum class Gives : std::uint8_t { same, total, real, i64, mask };

enum class Data : std::uint8_t {
  /// Integers from their whole range.
  wide,
  /// Values from -8 to 8.
  small,
  /// Whole numbers from -2 to 2.
  ties,
  /// Values with NaNs among them.
  holes,
  /// Floats between 0 and 1, or integers from 1.
  shares,
  /// Values whose product neither overflows nor vanishes.
  factors,
};

enum class Needs : std::uint8_t { nothing, a_value, condition, optional_condition, second_operand };

struct Formula {
  const char* op;
  DTypes takes;
  Gives gives;
  Answer (*definition)(const Terms&);
  Data data = Data::wide;
  Needs needs = Needs::nothing;
  const char* option = nullptr;
  /// The values to try for the option. The first is its default, except that norm_p must always be given one.
  std::vector<Real> option_values{0};

  [[nodiscard]] DType result_of(DType dtype) const;
  [[nodiscard]] bool takes_dtype() const;
  /// Whether the op would reduce nothing, and has no result for that.
  [[nodiscard]] bool lacks_a_value(const Shape& shape, const std::optional<Shape>& axes) const;
};

const std::vector<Formula>& all_formulas();
const Formula& formula_of(const std::string& op);

struct Usage {
  std::optional<Shape> axes{};
  bool keep_dims = false;
  bool all_pairs = false;
  bool with_out = false;
  std::optional<DType> dtype{};
  /// Picks the option's value, and whether an optional condition is given.
  std::size_t variant = 0;
};

Shape kept_shape(const Shape& shape, const std::optional<Shape>& axes, bool keep_dims);
/// Returns the row-major positions of each TAD's elements.
std::vector<Shape> tads_of(const Shape& shape, const std::optional<Shape>& axes);

Tensor draw(Trial& trial, const Formula& formula, const Shape& shape);
/// Compares each element of a result with the formula's. `terms` has all but the values.
void expect_result(Trial& trial, const Formula& formula, const std::vector<Tensor>& operands,
                   const Usage& usage, Terms terms, const Array& result);
/// Runs the op, compares each element with the formula's, and gives the result. A second operand must
/// broadcast to the first, unless all pairs are asked for.
Array check_on(Trial& trial, const Formula& formula, const std::vector<Tensor>& operands,
               const Usage& usage = {});
/// Does what `check_on` does, for softmax and log_softmax.
Array check_softmax_on(Trial& trial, const Tensor& x, const Usage& usage = {});

}  // namespace opx::test::reduction
