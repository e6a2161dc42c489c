#include "opx/arithmetic.hpp"

#include "ops/elementwise/elementwise_op.hpp"

namespace opx {

namespace {

constexpr std::array arithmetic_rows{
    elementwise<formulas::Abs>(
        {.name = "abs", .nd4j = "Abs", .summary = "The magnitude of x, which is real even if x is complex"}),
    elementwise<formulas::Negative>(
        {.name = "negative", .keeps_masks = true, .nd4j = "Neg", .summary = "-x"}),
    elementwise<formulas::Sign>({.name = "sign", .nd4j = "Sign", .summary = "-1, 0, 1 or NaN"}),
    elementwise<formulas::Square>({.name = "square", .nd4j = "Square", .summary = "x * x"}),
    elementwise<formulas::Cube>({.name = "cube", .nd4j = "Cube", .summary = "x * x * x"}),
    elementwise<formulas::Reciprocal>({.name = "reciprocal",
                                       .nd4j = "Reciprocal",
                                       .summary = "1 / x",
                                       .causes = {.inf_from_zero_x = "division by 0"}}),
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
    elementwise<formulas::Add>(
        {.name = "add", .keeps_masks = true, .nd4j = "Add", .summary = "x + y", .causes = causes::addition}),
    elementwise<formulas::Subtract>({.name = "subtract",
                                     .keeps_masks = true,
                                     .nd4j = "Subtract, ReverseSubtract",
                                     .summary = "x - y",
                                     .causes = causes::addition}),
    elementwise<formulas::Multiply>(
        {.name = "multiply", .nd4j = "Multiply", .summary = "x * y", .causes = causes::multiplication}),
    elementwise<formulas::Divide>({.name = "divide",
                                   .refuses = Refuses::zero_divisor,
                                   .nd4j = "Divide, ReverseDivide",
                                   .summary = "x / y; integers truncate",
                                   .causes = causes::division}),
    elementwise<formulas::FloorDivide>({.name = "floor_divide",
                                        .refuses = Refuses::zero_divisor,
                                        .nd4j = "FloorDiv",
                                        .summary = "x / y, rounded down",
                                        .causes = causes::division}),
    elementwise<formulas::TruncateDivide>({.name = "truncate_div",
                                           .refuses = Refuses::zero_divisor,
                                           .nd4j = "TruncateDiv",
                                           .summary = "x / y, rounded toward 0",
                                           .causes = causes::division}),
    elementwise<formulas::Remainder>({.name = "remainder",
                                      .refuses = Refuses::zero_divisor,
                                      .nd4j = "Mod, FloorMod, ReverseMod",
                                      .summary = "The remainder of floor_divide, with y's sign",
                                      .causes = causes::remainder}),
    elementwise<formulas::TruncatedRemainder>({.name = "fmod",
                                               .refuses = Refuses::zero_divisor,
                                               .nd4j = "FMod, TruncateMod",
                                               .summary = "The remainder of truncate_div, with x's sign",
                                               .causes = causes::remainder}),
    elementwise<formulas::NearestRemainder>({.name = "ieee_remainder",
                                             .nd4j = "Remainder",
                                             .summary = "x minus the nearest multiple of y",
                                             .causes = causes::remainder}),
    elementwise<formulas::SafeDivide>(
        {.name = "safe_divide", .nd4j = "SafeDivide", .summary = "x / y, or 0 where y is 0"}),
    elementwise<formulas::SafeDivide>(
        {.name = "divide_no_nan", .nd4j = "DivideNoNan", .summary = "The same as safe_divide"}),
    elementwise<formulas::Power>({.name = "power",
                                  .refuses = Refuses::negative_exponent,
                                  .nd4j = "Pow, ReversePow",
                                  .summary = "x to the power of y",
                                  .causes = {.nan = "0 to a power whose real part isn't positive",
                                             .nan_from_negative = "a negative to a power that isn't whole",
                                             .inf_from_zero_x = "0 to a negative power"}}),
    elementwise<formulas::SquaredDifference>({.name = "squared_subtract",
                                              .nd4j = "SquaredSubtract, SquaredReverseSubtract",
                                              .summary = "The square of x - y",
                                              .causes = causes::addition}),
    elementwise<formulas::Maximum>({.name = "maximum",
                                    .keeps_masks = true,
                                    .nd4j = "MaxPairwise",
                                    .summary = "The greater of x and y, or NaN"}),
    elementwise<formulas::Minimum>({.name = "minimum",
                                    .keeps_masks = true,
                                    .nd4j = "MinPairwise",
                                    .summary = "The lesser of x and y, or NaN"}),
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

OPX_DEFINE_UNARY(arithmetic_rows, abs, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, negative, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, sign, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, square, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, cube, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, reciprocal, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, one_minus, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, times_one_minus, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, floor, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, ceil, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, trunc, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, rint, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, round, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, round_half_away, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, conj, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, real, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, imag, ElementwiseOptions)
OPX_DEFINE_UNARY(arithmetic_rows, angle, ElementwiseOptions)

OPX_DEFINE_BINARY(arithmetic_rows, add, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, subtract, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, multiply, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, divide, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, floor_divide, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, truncate_div, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, remainder, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, fmod, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, ieee_remainder, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, safe_divide, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, divide_no_nan, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, power, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, squared_subtract, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, maximum, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, minimum, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, amax_pairwise, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, amin_pairwise, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(arithmetic_rows, axpy, x, y, AxpyOptions)

OPX_DEFINE_TERNARY(arithmetic_rows, affine, x, a, b, ElementwiseOptions)

}  // namespace opx
