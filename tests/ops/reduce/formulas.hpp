#pragma once

// What each reduction and distance makes of the values behind one element of its result.

#include <cstdint>
#include <optional>
#include <vector>

#include "catalogue/sweep.hpp"

namespace opx::test::reduction {

struct Terms {
  DType result = DType::f64;
  Values x{};
  /// The second operand's values, or the imaginary parts of the first.
  Values y{};
  /// The value of the formula's option.
  Real option = 0;
  /// Whether the op was given the condition `greater(0)`.
  bool condition = false;
};

struct Answer {
  Value value;
  Tolerance tolerance{};
};

/// The result's dtype. `total` widens integers to 64 bits, and `real` turns them into f64.
enum class Gives : std::uint8_t { same, total, real, i64, mask };

enum class Data : std::uint8_t {
  /// Integers from their whole range.
  wide,
  /// From -8 to 8.
  small,
  /// Whole numbers from -2 to 2.
  ties,
  /// With NaNs among them.
  holes,
  /// Floats between 0 and 1, or integers from 1.
  shares,
  /// Such that a product neither overflows nor vanishes.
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
  /// The option's default, which for norm_p is given too, and other values.
  std::vector<Real> option_values{0};

  [[nodiscard]] DType result_of(DType dtype) const;
  [[nodiscard]] bool takes_dtype() const;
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

/// The row-major positions of each TAD's elements.
std::vector<Shape> tads_of(const Shape& shape, const std::optional<Shape>& axes);

Tensor draw(Trial& trial, const Formula& formula, const Shape& shape);
/// Runs the op, compares each element with the formula's, and gives the result. A second operand must
/// broadcast to the first, unless all pairs are asked for.
Array check_on(Trial& trial, const Formula& formula, const std::vector<Tensor>& operands,
               const Usage& usage = {});
/// The same for softmax and log_softmax.
Array check_softmax_on(Trial& trial, const Tensor& x, const Usage& usage = {});

}  // namespace opx::test::reduction
