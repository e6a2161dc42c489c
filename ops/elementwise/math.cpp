#include "opx/math.hpp"

#include "ops/elementwise/elementwise_op.hpp"

namespace opx {
namespace {

/// Gives the formula the spacing of the operands' dtype. `dispatch` refuses operands that aren't floats.
Array run_nextafter(const Call& call, const ElementwiseOptions& options) {
  const Input x = call.inputs[0];
  const Input y = call.inputs[1];
  const Array* const array = x.array != nullptr ? x.array : y.array;
  const DType dtype = array != nullptr && array->has_value() ? array->dtype() : DType::f64;
  const auto [epsilon, least, greatest] = dtype == DType::f16    ? std::array{0x1p-10, 0x1p-24, 0x1.ffcp15}
                                          : dtype == DType::bf16 ? std::array{0x1p-7, 0x1p-133, 0x1.fep127}
                                          : dtype == DType::f32
                                              ? std::array{0x1p-23, 0x1p-149, 0x1.fffffep127}
                                              : std::array{0x1p-52, 0x1p-1074, 0x1.fffffffffffffp1023};
  FormulaOptions spacing;
  spacing.add("epsilon", epsilon);
  spacing.add("least", least);
  spacing.add("greatest", greatest);
  return run_formula(*call.op, x, y, options.out, call.site, &spacing);
}

constexpr std::array math_rows{
    elementwise<formulas::Sqrt>(
        {.name = "sqrt", .nd4j = "Sqrt", .summary = "The square root of x", .causes = causes::root}),
    elementwise<formulas::ReciprocalSqrt>(
        {.name = "rsqrt", .nd4j = "RSqrt", .summary = "1 / sqrt(x)", .causes = causes::root}),
    elementwise<formulas::Exp>({.name = "exp", .nd4j = "Exp", .summary = "e to the power of x"}),
    elementwise<formulas::Expm1>(
        {.name = "expm1", .nd4j = "Expm1", .summary = "exp(x) - 1, accurate near 0"}),
    elementwise<formulas::Log>(
        {.name = "log", .nd4j = "Log", .summary = "The natural logarithm of x", .causes = causes::logarithm}),
    elementwise<formulas::Log1p>({.name = "log1p",
                                  .nd4j = "Log1p",
                                  .summary = "log(1 + x), accurate near 0",
                                  .causes = causes::logarithm}),
    elementwise<formulas::Log2>(
        {.name = "log2", .summary = "The logarithm to base 2", .causes = causes::logarithm}),
    elementwise<formulas::Log10>(
        {.name = "log10", .summary = "The logarithm to base 10", .causes = causes::logarithm}),
    elementwise<formulas::Sin>(
        {.name = "sin", .nd4j = "Sin", .summary = "The sine", .causes = causes::periodic}),
    elementwise<formulas::Cos>(
        {.name = "cos", .nd4j = "Cosine", .summary = "The cosine", .causes = causes::periodic}),
    elementwise<formulas::Tan>(
        {.name = "tan", .nd4j = "Tan", .summary = "The tangent", .causes = causes::periodic}),
    elementwise<formulas::Arcsin>({.name = "arcsin",
                                   .nd4j = "ASin",
                                   .summary = "The inverse sine",
                                   .causes = causes::domain("{op} of a value outside [-1, 1]")}),
    elementwise<formulas::Arccos>({.name = "arccos",
                                   .nd4j = "ACos",
                                   .summary = "The inverse cosine",
                                   .causes = causes::domain("{op} of a value outside [-1, 1]")}),
    elementwise<formulas::Arctan>({.name = "arctan", .nd4j = "ATan", .summary = "The inverse tangent"}),
    elementwise<formulas::Sinh>({.name = "sinh", .nd4j = "Sinh", .summary = "The hyperbolic sine"}),
    elementwise<formulas::Cosh>({.name = "cosh", .nd4j = "Cosh", .summary = "The hyperbolic cosine"}),
    elementwise<formulas::Tanh>({.name = "tanh", .nd4j = "Tanh", .summary = "The hyperbolic tangent"}),
    elementwise<formulas::Arcsinh>(
        {.name = "arcsinh", .nd4j = "ASinh", .summary = "The inverse hyperbolic sine"}),
    elementwise<formulas::Arccosh>({.name = "arccosh",
                                    .nd4j = "ACosh",
                                    .summary = "The inverse hyperbolic cosine",
                                    .causes = causes::domain("arccosh of a value below 1")}),
    elementwise<formulas::Arctanh>(
        {.name = "arctanh",
         .nd4j = "ATanh",
         .summary = "The inverse hyperbolic tangent",
         .causes = causes::domain("{op} of a value outside [-1, 1]", "arctanh of 1 or -1")}),
    elementwise<formulas::Erf>({.name = "erf", .nd4j = "Erf", .summary = "The error function"}),
    elementwise<formulas::Erfc>(
        {.name = "erfc", .nd4j = "Erfc", .summary = "1 - erf(x), accurate for large x"}),
    elementwise<formulas::Arctan2>({.name = "arctan2",
                                    .operands = {"y", "x"},
                                    .nd4j = "Atan2",
                                    .summary = "The angle of the point (x, y), with y first as in C"}),
    elementwise<formulas::Hypot>(
        {.name = "hypot", .summary = "sqrt(x * x + y * y), with no needless overflow"}),
    elementwise<formulas::LogToBase>({.name = "log_x",
                                      .operands = {"x", "base"},
                                      .nd4j = "LogX",
                                      .summary = "log(x) / log(base)",
                                      .causes = {.nan = "0 / 0",
                                                 .nan_from_negative = "log of a negative",
                                                 .inf = "log to the base 1",
                                                 .inf_from_zero_x = "log of 0"}}),
    elementwise<formulas::LogAddExp>(
        {.name = "logaddexp", .summary = "log(exp(x) + exp(y)), with no needless overflow"}),
    elementwise<formulas::CopySign>(
        {.name = "copysign", .summary = "The magnitude of x, with the sign of y"}),
    elementwise<formulas::NextAfter>({.name = "nextafter",
                                      .by_name = calling<run_nextafter>,
                                      .summary = "The next value of the dtype after x, toward y"}),
    elementwise<formulas::LowerGamma>(
        {.name = "igamma",
         .operands = {"a", "x"},
         .nd4j = "IGamma",
         .summary = "The regularised lower incomplete gamma function",
         .causes = causes::domain("{op} of a negative, or of two zeros or infinities")}),
    elementwise<formulas::UpperGamma>(
        {.name = "igammac",
         .operands = {"a", "x"},
         .nd4j = "IGammac",
         .summary = "The regularised upper incomplete gamma function",
         .causes = causes::domain("{op} of a negative, or of two zeros or infinities")}),
};

const OpFamily math_family(math_rows);

}  // namespace

OPX_DEFINE_UNARY(math_rows, sqrt, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, rsqrt, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, exp, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, expm1, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, log, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, log1p, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, log2, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, log10, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, sin, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, cos, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, tan, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, arcsin, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, arccos, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, arctan, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, sinh, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, cosh, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, tanh, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, arcsinh, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, arccosh, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, arctanh, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, erf, ElementwiseOptions)
OPX_DEFINE_UNARY(math_rows, erfc, ElementwiseOptions)

OPX_DEFINE_BINARY(math_rows, arctan2, y, x, ElementwiseOptions)
OPX_DEFINE_BINARY(math_rows, hypot, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(math_rows, log_x, x, base, ElementwiseOptions)
OPX_DEFINE_BINARY(math_rows, logaddexp, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(math_rows, copysign, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(math_rows, igamma, a, x, ElementwiseOptions)
OPX_DEFINE_BINARY(math_rows, igammac, a, x, ElementwiseOptions)

Array nextafter(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_nextafter({&row(math_rows, "nextafter"), site, {x, y}}, options);
}

}  // namespace opx
