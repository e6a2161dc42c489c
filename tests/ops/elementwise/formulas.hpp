#pragma once

// These formulas compute one element of each elementwise op from its definition, in `long double`.

#include <array>
#include <cstdint>
#include <vector>

#include "support/predicate.hpp"
#include "support/sweep/sweep.hpp"

namespace opx::test::elementwise {

struct Point {
  DType dtype = DType::f64;
  /// The operands in order, or their real parts if they are complex.
  Real x = 0;
  Real y = 0;
  Real w = 0;
  Real x_imag = 0;
  Real y_imag = 0;
  Real w_imag = 0;
  std::array<Real, 3> options{};
  const Predicate* condition = nullptr;
  /// An op that is defined by several steps may give the true value, or that of rounding after each step.
  bool stepwise = false;

  [[nodiscard]] bool is_float() const { return !(booleans | integers).has(dtype); }
  /// Returns the dtype that floats are computed in.
  [[nodiscard]] DType working() const { return part_of(dtype) == DType::f64 ? DType::f64 : DType::f32; }
  /// With finite operands, a step may be rounded but may not overflow.
  [[nodiscard]] Real step(Real value) const;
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
  /// The same condition, and an x that the op can write.
  condition_in_place,
  /// A first operand of `bool`.
  mask,
};

struct Formula {
  const char* op;
  int operands;
  /// The real dtypes that the op takes. It takes complex ones too if `complex` is set.
  DTypes takes;
  Gives gives;
  Definition real;
  Definition complex = nullptr;
  Needs needs = Needs::nothing;
  /// The range of float operands in which the result isn't always NaN.
  Range domain{};
  std::vector<Option> options{};

  [[nodiscard]] DTypes dtypes() const { return complex != nullptr ? takes | complexes : takes; }
  [[nodiscard]] DType result_of(DType dtype) const;
  /// Returns the true answer, or the stepwise one if `got` fits only that.
  [[nodiscard]] Answer answer(Point point, Value got) const;
};

/// Returns the formulas of arithmetic, comparisons, logic and selection.
std::vector<Formula> plain_formulas();
/// Returns the formulas of C's mathematical functions and the activations.
std::vector<Formula> float_formulas();
const std::vector<Formula>& all_formulas();
const Formula& formula_of(const std::string& op);

/// Expects the true value rounded to nearest, and a zero of the right sign.
Answer nearest(const Point& point, Real value);
/// Allows `ulps` of the working type, at the magnitude of the value or of `mass`, whichever is larger.
Answer within(const Point& point, Real ulps, Real value, Real mass = 0);

/// CUDA documents errors of up to 5 ULP from the rounded value.
inline constexpr Real usual_gpu_ulps = 4;

/// Allows a function of C's library 2 ULP, or `gpu_ulps` more on a GPU. It must be exact where C says so, at
/// zeros and infinities.
Answer c_function(const Point& point, Real value, Real gpu_ulps = usual_gpu_ulps);

Answer complex_exp_of(const Point& p);
Answer complex_log_of(const Point& p);
Answer complex_sqrt_of(const Point& p);
Answer complex_power_of(const Point& p);

struct Usage {
  bool other_options = false;
  bool with_out = false;
  /// The index of the operand whose first value is passed as a number, or -1 for none.
  int number = -1;
};

/// Compares each element of a result with the formula's. The operands have the result's shape.
bool expect_result(Trial& trial, const Formula& formula, const std::vector<Tensor>& operands, Point point,
                   const Array& result);
/// Runs the op on these operands, which broadcast, and compares each element with the formula's.
bool check_on(Trial& trial, const Formula& formula, std::vector<Tensor> operands, const Usage& usage = {});

}  // namespace opx::test::elementwise
