#include "opx/logic.hpp"

#include <algorithm>

#include "ops/elementwise/elementwise_op.hpp"

namespace opx {
namespace {

constexpr std::array logic_rows{
    elementwise<formulas::LogicalNot>(
        {.name = "logical_not", .nd4j = "Not, LogicalNot", .summary = "Where x is 0"}),
    elementwise<formulas::LogicalAnd>(
        {.name = "logical_and", .nd4j = "And, LogicalAnd", .summary = "Where neither x nor y is 0"}),
    elementwise<formulas::LogicalOr>(
        {.name = "logical_or", .nd4j = "Or, LogicalOr", .summary = "Where x or y isn't 0"}),
    elementwise<formulas::LogicalXor>(
        {.name = "logical_xor", .nd4j = "Xor, LogicalXor", .summary = "Where just one of x and y is 0"}),
    elementwise<formulas::BitwiseAnd>({.name = "bitwise_and", .nd4j = "IntAnd", .summary = "x & y"}),
    elementwise<formulas::BitwiseOr>({.name = "bitwise_or", .nd4j = "IntOr", .summary = "x | y"}),
    elementwise<formulas::BitwiseXor>({.name = "bitwise_xor", .nd4j = "IntXor", .summary = "x ^ y"}),
    elementwise<formulas::LeftShift>({.name = "left_shift",
                                      .nd4j = "ShiftLeft",
                                      .summary = "x << y; 0 if y is negative, or the width or more"}),
    elementwise<formulas::RightShift>(
        {.name = "right_shift",
         .nd4j = "ShiftRight",
         .summary = "x >> y, keeping the sign; 0 or -1 if y is negative, or the width or more"}),
    elementwise<formulas::RotateLeft>({.name = "cyclic_shift_left",
                                       .nd4j = "CyclicShiftLeft",
                                       .summary = "x's bits rotated left by y modulo the width"}),
    elementwise<formulas::RotateRight>({.name = "cyclic_shift_right",
                                        .nd4j = "CyclicShiftRight",
                                        .summary = "x's bits rotated right by y modulo the width"}),
    elementwise<formulas::FlipBits>(
        {.name = "bitwise_not", .by_name = calling<bitwise_not>, .summary = "~x, or !x for bool"}),
};

const OpFamily logic_family(logic_rows);

}  // namespace

OPX_DEFINE_UNARY(logic_rows, logical_not, ElementwiseOptions)

OPX_DEFINE_BINARY(logic_rows, logical_and, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(logic_rows, logical_or, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(logic_rows, logical_xor, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(logic_rows, bitwise_and, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(logic_rows, bitwise_or, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(logic_rows, bitwise_xor, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(logic_rows, left_shift, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(logic_rows, right_shift, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(logic_rows, cyclic_shift_left, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(logic_rows, cyclic_shift_right, x, y, ElementwiseOptions)

Array bitwise_not(const Array& x, const ElementwiseOptions& options, Site site) {
  const DType dtype = x.has_value() ? x.dtype() : DType::boolean;
  const std::int64_t bits = dtype == DType::boolean ? 1 : std::min<std::int64_t>(8 * size_of(dtype), 64);
  FormulaOptions all_ones;
  all_ones.add("",
               dtypes::signed_integers.has(dtype) ? Scalar(-1) : Scalar(~std::uint64_t{0} >> (64 - bits)));
  return run_formula(row(logic_rows, "bitwise_not"), x, options.out, site, &all_ones);
}

}  // namespace opx
