// Arithmetic and rounding: their rows of the op table, and their public functions.

#include "opx/arithmetic.hpp"

#include "ops/elementwise_op.hpp"

namespace opx {

template <>
inline constexpr std::array parameters_of<AxpyOptions>{Parameter<AxpyOptions>{"alpha", &AxpyOptions::alpha}};

namespace {

constexpr std::array arithmetic_rows{
    elementwise<formulas::Abs>(
        {.name = "abs", .nd4j = "Abs", .summary = "The magnitude of x; of a complex x, a real array"}),
    elementwise<formulas::Negative>({.name = "negative", .nd4j = "Neg", .summary = "-x"}),
    elementwise<formulas::Sign>({.name = "sign", .nd4j = "Sign", .summary = "-1, 0, 1 or NaN"}),
    elementwise<formulas::Square>({.name = "square", .nd4j = "Square", .summary = "x * x"}),
    elementwise<formulas::Cube>({.name = "cube", .nd4j = "Cube", .summary = "x * x * x"}),
    elementwise<formulas::Reciprocal>({.name = "reciprocal", .nd4j = "Reciprocal", .summary = "1 / x"}),
    elementwise<formulas::OneMinus>({.name = "one_minus", .nd4j = "OneMinus", .summary = "1 - x"}),
    elementwise<formulas::TimesOneMinus>(
        {.name = "times_one_minus", .nd4j = "TimesOneMinus", .summary = "x * (1 - x)"}),
    elementwise<formulas::Floor>({.name = "floor", .nd4j = "Floor", .summary = "x rounded down"}),
    elementwise<formulas::Ceil>({.name = "ceil", .nd4j = "Ceiling", .summary = "x rounded up"}),
    elementwise<formulas::Trunc>({.name = "trunc", .summary = "x rounded toward 0"}),
    elementwise<formulas::Round>(
        {.name = "rint", .nd4j = "Rint", .summary = "The nearest whole number; halves go to even"}),
    elementwise<formulas::Round>({.name = "round", .summary = "The same as rint"}),
    elementwise<formulas::RoundHalfAway>({.name = "round_half_away",
                                          .nd4j = "Round",
                                          .summary = "The nearest whole number; halves go away from 0"}),
    elementwise<formulas::Conjugate>({.name = "conj", .summary = "The complex conjugate"}),
    elementwise<formulas::RealPart>({.name = "real", .summary = "The real part, as a real array"}),
    elementwise<formulas::ImaginaryPart>({.name = "imag", .summary = "The imaginary part, as a real array"}),
    elementwise<formulas::Angle>(
        {.name = "angle", .summary = "The argument of x, from -pi to pi, as a real array"}),
    elementwise<formulas::Add>({.name = "add", .nd4j = "Add", .summary = "x + y"}),
    elementwise<formulas::Subtract>(
        {.name = "subtract", .nd4j = "Subtract, ReverseSubtract", .summary = "x - y"}),
    elementwise<formulas::Multiply>({.name = "multiply", .nd4j = "Multiply", .summary = "x * y"}),
    elementwise<formulas::Divide>({.name = "divide",
                                   .refuses = Refuses::zero_divisor,
                                   .nd4j = "Divide, ReverseDivide",
                                   .summary = "x / y; integers truncate"}),
    elementwise<formulas::FloorDivide>({.name = "floor_divide",
                                        .refuses = Refuses::zero_divisor,
                                        .nd4j = "FloorDiv",
                                        .summary = "x / y, rounded down"}),
    elementwise<formulas::TruncateDivide>({.name = "truncate_div",
                                           .refuses = Refuses::zero_divisor,
                                           .nd4j = "TruncateDiv",
                                           .summary = "x / y, rounded toward 0"}),
    elementwise<formulas::Remainder>({.name = "remainder",
                                      .refuses = Refuses::zero_divisor,
                                      .nd4j = "Mod, FloorMod, ReverseMod",
                                      .summary = "What floor_divide leaves, with y's sign"}),
    elementwise<formulas::TruncatedRemainder>({.name = "fmod",
                                               .refuses = Refuses::zero_divisor,
                                               .nd4j = "FMod, TruncateMod",
                                               .summary = "What truncate_div leaves, with x's sign"}),
    elementwise<formulas::NearestRemainder>(
        {.name = "ieee_remainder", .nd4j = "Remainder", .summary = "x less the nearest multiple of y"}),
    elementwise<formulas::SafeDivide>(
        {.name = "safe_divide", .nd4j = "SafeDivide", .summary = "x / y, or 0 where y is 0"}),
    elementwise<formulas::SafeDivide>(
        {.name = "divide_no_nan", .nd4j = "DivideNoNan", .summary = "The same as safe_divide"}),
    elementwise<formulas::Power>({.name = "power",
                                  .refuses = Refuses::negative_exponent,
                                  .nd4j = "Pow, ReversePow",
                                  .summary = "x to the power of y"}),
    elementwise<formulas::SquaredDifference>({.name = "squared_subtract",
                                              .nd4j = "SquaredSubtract, SquaredReverseSubtract",
                                              .summary = "The square of x - y"}),
    elementwise<formulas::Maximum>(
        {.name = "maximum", .nd4j = "MaxPairwise", .summary = "The greater of x and y, or NaN"}),
    elementwise<formulas::Minimum>(
        {.name = "minimum", .nd4j = "MinPairwise", .summary = "The lesser of x and y, or NaN"}),
    elementwise<formulas::LargerMagnitude>(
        {.name = "amax_pairwise",
         .nd4j = "AMaxPairwise",
         .summary = "The operand of larger magnitude, y on a tie, or NaN"}),
    elementwise<formulas::SmallerMagnitude>(
        {.name = "amin_pairwise",
         .nd4j = "AMinPairwise",
         .summary = "The operand of smaller magnitude, y on a tie, or NaN"}),
    elementwise<formulas::Axpy, AxpyOptions>({.name = "axpy", .nd4j = "Axpy", .summary = "alpha * x + y"}),
    elementwise<formulas::Affine>(
        {.name = "affine", .operands = {"x", "a", "b"}, .nd4j = "Affine", .summary = "a * x + b"}),
};

const OpFamily arithmetic_family(arithmetic_rows);

}  // namespace

Array abs(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "abs"), options, site, x);
}

Array negative(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "negative"), options, site, x);
}

Array sign(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "sign"), options, site, x);
}

Array square(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "square"), options, site, x);
}

Array cube(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "cube"), options, site, x);
}

Array reciprocal(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "reciprocal"), options, site, x);
}

Array one_minus(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "one_minus"), options, site, x);
}

Array times_one_minus(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "times_one_minus"), options, site, x);
}

Array floor(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "floor"), options, site, x);
}

Array ceil(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "ceil"), options, site, x);
}

Array trunc(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "trunc"), options, site, x);
}

Array rint(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "rint"), options, site, x);
}

Array round(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "round"), options, site, x);
}

Array round_half_away(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "round_half_away"), options, site, x);
}

Array conj(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "conj"), options, site, x);
}

Array real(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "real"), options, site, x);
}

Array imag(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "imag"), options, site, x);
}

Array angle(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "angle"), options, site, x);
}

Array add(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "add"), options, site, x, y);
}

Array subtract(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "subtract"), options, site, x, y);
}

Array multiply(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "multiply"), options, site, x, y);
}

Array divide(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "divide"), options, site, x, y);
}

Array floor_divide(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "floor_divide"), options, site, x, y);
}

Array truncate_div(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "truncate_div"), options, site, x, y);
}

Array remainder(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "remainder"), options, site, x, y);
}

Array fmod(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "fmod"), options, site, x, y);
}

Array ieee_remainder(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "ieee_remainder"), options, site, x, y);
}

Array safe_divide(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "safe_divide"), options, site, x, y);
}

Array divide_no_nan(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "divide_no_nan"), options, site, x, y);
}

Array power(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "power"), options, site, x, y);
}

Array squared_subtract(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "squared_subtract"), options, site, x, y);
}

Array maximum(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "maximum"), options, site, x, y);
}

Array minimum(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "minimum"), options, site, x, y);
}

Array amax_pairwise(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "amax_pairwise"), options, site, x, y);
}

Array amin_pairwise(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "amin_pairwise"), options, site, x, y);
}

Array axpy(const Argument& x, const Argument& y, const AxpyOptions& options, Site site) {
  return run_elementwise(row(arithmetic_rows, "axpy"), options, site, x, y);
}

Array affine(const Argument& x, const Argument& a, const Argument& b, const ElementwiseOptions& options,
             Site site) {
  return run_elementwise(row(arithmetic_rows, "affine"), options, site, x, a, b);
}

}  // namespace opx
