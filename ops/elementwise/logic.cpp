// Logical and bitwise ops: their rows of the op table, and their public functions.

#include "opx/logic.hpp"

#include "executioner/execution.hpp"
#include "executioner/sharded.hpp"
#include "ops/elementwise_op.hpp"

namespace opx {
namespace {

Results bitwise_not_by_name(NamedCall& call) {
  const auto options = elementwise_options<ElementwiseOptions>(call);
  return bitwise_not(call.array(0), options, call.site);
}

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
    Op{.name = "bitwise_not",
       .dtypes = formula_dtypes<formulas::BitwiseXor>,
       .by_name = bitwise_not_by_name,
       .summary = "~x; of bool, its opposite",
       .can_be_fused = true},
};

const OpFamily logic_family(logic_rows);

}  // namespace

Array logical_not(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "logical_not"), options, site, x);
}

Array logical_and(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "logical_and"), options, site, x, y);
}

Array logical_or(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "logical_or"), options, site, x, y);
}

Array logical_xor(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "logical_xor"), options, site, x, y);
}

Array bitwise_and(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "bitwise_and"), options, site, x, y);
}

Array bitwise_or(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "bitwise_or"), options, site, x, y);
}

Array bitwise_xor(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "bitwise_xor"), options, site, x, y);
}

Array left_shift(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "left_shift"), options, site, x, y);
}

Array right_shift(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "right_shift"), options, site, x, y);
}

Array cyclic_shift_left(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "cyclic_shift_left"), options, site, x, y);
}

Array cyclic_shift_right(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(logic_rows, "cyclic_shift_right"), options, site, x, y);
}

Array bitwise_not(const Array& x, const ElementwiseOptions& options, Site site) {
  const Call given{&row(logic_rows, "bitwise_not"), site, {x}};
  if (is_sharded(given, options.out)) return run_sharded(given, options.out);
  Execution execution(given, options);
  const Constant all_ones = Constant::of(x.dtype() == DType::boolean ? 1 : ~std::uint64_t{0});
  if (active_tracer != nullptr) {
    const int unused_bits = x.dtype() == DType::boolean ? 63 : 64 - 8 * static_cast<int>(size_of(x.dtype()));
    const Scalar ones =
        dtypes::signed_integers.has(x.dtype()) ? Scalar(-1) : Scalar(~std::uint64_t{0} >> unused_bits);
    return active_tracer->note_map(execution.observation(), mapping_of<formulas::BitwiseXor>(),
                                   std::array<Input, 2>{x, ones}, x.dtype(), x.dtype());
  }
  execution.prepare(x.dtype(), x.shape());
  execution.map(mapping_of<formulas::BitwiseXor>(), {execution.source(0), all_ones});
  return execution.finish();
}

}  // namespace opx
