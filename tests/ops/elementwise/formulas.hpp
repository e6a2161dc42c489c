#pragma once

// What each elementwise op makes of one element of each operand, in `long double` and from its definition.

#include <array>
#include <cstdint>
#include <vector>

#include "catalogue/sweep.hpp"

namespace opx::test::elementwise {

struct Point {
  DType dtype = DType::f64;
  /// The operands in order; of complex ones, the real parts.
  Real x = 0;
  Real y = 0;
  Real w = 0;
  Real x_imag = 0;
  Real y_imag = 0;
  Real w_imag = 0;
  std::array<Real, 3> options{};
  /// An op that is defined by several steps may give the true value, or that of rounding after each step.
  bool stepwise = false;

  [[nodiscard]] bool is_float() const { return !(booleans | integers).has(dtype); }
  /// What floats are computed in.
  [[nodiscard]] DType working() const { return part_of(dtype) == DType::f64 ? DType::f64 : DType::f32; }
  [[nodiscard]] Real step(Real value) const { return stepwise ? round_to(working(), value) : value; }
};

struct Answer {
  Value value;
  Tolerance tolerance{};
};

using Definition = Answer (*)(const Point&);

enum class Gives : std::uint8_t { same, mask, part };

struct Option {
  const char* name;
  Real usual;
  Real other;
};

/// What a formula needs beyond operands of one dtype.
enum class Needs : std::uint8_t {
  nothing,
  /// Data with zeros and equal pairs in it.
  ties,
  /// An integer y that isn't 0.
  divisor,
  /// An integer y that isn't negative.
  exponent,
  /// A y near the dtype's width.
  shift,
  /// The condition `greater(0) || nan()`.
  condition,
  /// That, and an x that it can write.
  condition_in_place,
  /// A first operand of `bool`.
  mask,
};

struct Formula {
  const char* op;
  int operands;
  /// Of the real dtypes. The op takes complex ones if it has a definition for them.
  DTypes takes;
  Gives gives;
  Definition real;
  Definition complex = nullptr;
  Needs needs = Needs::nothing;
  /// Where floats give more than NaNs.
  Range domain{};
  std::vector<Option> options{};

  [[nodiscard]] DTypes dtypes() const { return complex != nullptr ? takes | complexes : takes; }
  [[nodiscard]] DType result_of(DType dtype) const;
  /// The true answer; or, if `got` doesn't fit that but fits the stepwise one, that.
  [[nodiscard]] Answer answer(Point point, Value got) const;
};

/// Arithmetic, comparisons, logic and selection.
std::vector<Formula> plain_formulas();
/// C's mathematical functions and the activations.
std::vector<Formula> float_formulas();
const std::vector<Formula>& all_formulas();
const Formula& formula_of(const std::string& op);

/// The true value rounded to nearest, with the sign of a zero.
Answer nearest(const Point& point, Real value);
/// Within `ulps` of the working type, at the magnitude of the value or, if it is larger, of `mass`.
Answer within(const Point& point, Real ulps, Real value, Real mass = 0);

/// A function of C's library: within 2 ULP, and exact where C says so, at zeros and infinities.
Answer c_function(const Point& point, Real value);

struct Usage {
  bool other_options = false;
  bool with_out = false;
  /// The operand that goes in as a number, which is its first value.
  int number = -1;
};

/// Runs the op on these operands, which broadcast, and compares each element with the formula's.
bool check_on(Trial& trial, const Formula& formula, std::vector<Tensor> operands, const Usage& usage = {});

}  // namespace opx::test::elementwise
