// The functions of C's math library: their rows of the op table, and their public functions.

#include "opx/math.hpp"

#include "ops/elementwise_op.hpp"

namespace opx {
namespace {

constexpr std::array math_rows{
    elementwise<formulas::Sqrt>({.name = "sqrt", .nd4j = "Sqrt", .summary = "The square root of x"}),
    elementwise<formulas::ReciprocalSqrt>({.name = "rsqrt", .nd4j = "RSqrt", .summary = "1 / sqrt(x)"}),
    elementwise<formulas::Exp>({.name = "exp", .nd4j = "Exp", .summary = "e to the power of x"}),
    elementwise<formulas::Expm1>(
        {.name = "expm1", .nd4j = "Expm1", .summary = "exp(x) - 1, accurate near 0"}),
    elementwise<formulas::Log>({.name = "log", .nd4j = "Log", .summary = "The natural logarithm of x"}),
    elementwise<formulas::Log1p>(
        {.name = "log1p", .nd4j = "Log1p", .summary = "log(1 + x), accurate near 0"}),
    elementwise<formulas::Log2>({.name = "log2", .summary = "The logarithm to base 2"}),
    elementwise<formulas::Log10>({.name = "log10", .summary = "The logarithm to base 10"}),
    elementwise<formulas::Sin>({.name = "sin", .nd4j = "Sin", .summary = "The sine"}),
    elementwise<formulas::Cos>({.name = "cos", .nd4j = "Cosine", .summary = "The cosine"}),
    elementwise<formulas::Tan>({.name = "tan", .nd4j = "Tan", .summary = "The tangent"}),
    elementwise<formulas::Arcsin>({.name = "arcsin", .nd4j = "ASin", .summary = "The inverse sine"}),
    elementwise<formulas::Arccos>({.name = "arccos", .nd4j = "ACos", .summary = "The inverse cosine"}),
    elementwise<formulas::Arctan>({.name = "arctan", .nd4j = "ATan", .summary = "The inverse tangent"}),
    elementwise<formulas::Sinh>({.name = "sinh", .nd4j = "Sinh", .summary = "The hyperbolic sine"}),
    elementwise<formulas::Cosh>({.name = "cosh", .nd4j = "Cosh", .summary = "The hyperbolic cosine"}),
    elementwise<formulas::Tanh>({.name = "tanh", .nd4j = "Tanh", .summary = "The hyperbolic tangent"}),
    elementwise<formulas::Arcsinh>(
        {.name = "arcsinh", .nd4j = "ASinh", .summary = "The inverse hyperbolic sine"}),
    elementwise<formulas::Arccosh>(
        {.name = "arccosh", .nd4j = "ACosh", .summary = "The inverse hyperbolic cosine"}),
    elementwise<formulas::Arctanh>(
        {.name = "arctanh", .nd4j = "ATanh", .summary = "The inverse hyperbolic tangent"}),
    elementwise<formulas::Erf>({.name = "erf", .nd4j = "Erf", .summary = "The error function"}),
    elementwise<formulas::Erfc>(
        {.name = "erfc", .nd4j = "Erfc", .summary = "1 - erf(x), accurate for large x"}),
    elementwise<formulas::Arctan2>({.name = "arctan2",
                                    .operands = {"y", "x"},
                                    .nd4j = "Atan2",
                                    .summary = "The angle of the point (x, y), with y first as in C"}),
    elementwise<formulas::Hypot>(
        {.name = "hypot", .summary = "sqrt(x * x + y * y), with no needless overflow"}),
    elementwise<formulas::LogToBase>(
        {.name = "log_x", .operands = {"x", "base"}, .nd4j = "LogX", .summary = "log(x) / log(base)"}),
    elementwise<formulas::LowerGamma>({.name = "igamma",
                                       .operands = {"a", "x"},
                                       .nd4j = "IGamma",
                                       .summary = "The regularised lower incomplete gamma function"}),
    elementwise<formulas::UpperGamma>({.name = "igammac",
                                       .operands = {"a", "x"},
                                       .nd4j = "IGammac",
                                       .summary = "The regularised upper incomplete gamma function"}),
};

const OpFamily math_family(math_rows);

}  // namespace

Array sqrt(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "sqrt"), options, site, x);
}

Array rsqrt(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "rsqrt"), options, site, x);
}

Array exp(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "exp"), options, site, x);
}

Array expm1(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "expm1"), options, site, x);
}

Array log(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "log"), options, site, x);
}

Array log1p(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "log1p"), options, site, x);
}

Array log2(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "log2"), options, site, x);
}

Array log10(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "log10"), options, site, x);
}

Array sin(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "sin"), options, site, x);
}

Array cos(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "cos"), options, site, x);
}

Array tan(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "tan"), options, site, x);
}

Array arcsin(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "arcsin"), options, site, x);
}

Array arccos(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "arccos"), options, site, x);
}

Array arctan(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "arctan"), options, site, x);
}

Array sinh(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "sinh"), options, site, x);
}

Array cosh(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "cosh"), options, site, x);
}

Array tanh(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "tanh"), options, site, x);
}

Array arcsinh(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "arcsinh"), options, site, x);
}

Array arccosh(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "arccosh"), options, site, x);
}

Array arctanh(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "arctanh"), options, site, x);
}

Array erf(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "erf"), options, site, x);
}

Array erfc(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "erfc"), options, site, x);
}

Array arctan2(const Argument& y, const Argument& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "arctan2"), options, site, y, x);
}

Array hypot(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "hypot"), options, site, x, y);
}

Array log_x(const Argument& x, const Argument& base, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "log_x"), options, site, x, base);
}

Array igamma(const Argument& a, const Argument& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "igamma"), options, site, a, x);
}

Array igammac(const Argument& a, const Argument& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(math_rows, "igammac"), options, site, a, x);
}

}  // namespace opx
