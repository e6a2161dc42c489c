#include "executioner/shadow/op_kinds.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "support/process/lifetime.hpp"

namespace opx::shadow {
namespace {

struct KnownKinds {
  std::array<std::pair<const Op*, OpKind>, 127> each{};
};

bool is_one_of(const Op& op, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), std::string_view(op.name)) != names.end();
}

[[gnu::noinline]] Treatment treatment_for_floats(const Op& op) {
  switch (op.op_class) {
    case OpClass::custom:
    case OpClass::encoding:
    case OpClass::fused: return Treatment::none;
    // With the same seed and counter, the twin of a dropout drops the same elements.
    case OpClass::random:
      return op.by_element && op.operand_count() > 0 ? Treatment::computes : Treatment::none;
    case OpClass::linalg:
      // These have a threshold that depends on the dtype, choose pivots or signs, or write a second operand.
      if (is_one_of(op, {"linalg.pinv", "linalg.lstsq", "linalg.matrix_rank", "linalg.rcond", "linalg.getrf",
                         "linalg.geqrf", "linalg.rot", "linalg.swap", "linalg.to_sparse"}))
        return Treatment::none;
      break;
    default:
      if (is_one_of(op, {"nextafter", "nan_to_num", "unique", "unique_all", "zeros_like", "ones_like"}))
        return Treatment::none;
  }
  if (is_one_of(op, {"floor", "ceil", "trunc", "rint", "round", "round_half_away", "sign", "step",
                     "floor_divide", "truncate_div", "hamming_distance", "binary_relative_error",
                     "binary_minimum_absolute_relative_error"}))
    return Treatment::decides;
  const bool moves = op.op_class == OpClass::match_condition ||
                     (op.op_class == OpClass::copy && op.panics != Panics::as_cast);
  return moves ? Treatment::moves : Treatment::computes;
}

[[gnu::noinline]] Arithmetic arithmetic_of(const Op& op) {
  if (is_one_of(op, {"add", "subtract", "axpy", "affine", "one_minus", "squared_subtract", "diff",
                     "scatter_add", "linalg.axpy", "linalg.ger"}))
    return Arithmetic::adds;
  if (is_one_of(op, {"multiply", "divide"})) return Arithmetic::scales;
  if (is_one_of(op, {"linalg.potrf", "linalg.potrs", "linalg.getrs", "linalg.solve", "linalg.inverse",
                     "linalg.trsm", "linalg.trsv", "linalg.det", "linalg.slogdet"}))
    return Arithmetic::solves;
  const bool sums =
      op.op_class == OpClass::statistics || op.op_class == OpClass::distance ||
      (op.op_class == OpClass::linalg && !is_one_of(op, {"linalg.scal"})) ||
      is_one_of(op, {"sum", "mean", "nansum", "nanmean", "cumsum", "trace", "linear", "layer_norm"});
  return sums ? Arithmetic::sums : Arithmetic::other;
}

}  // namespace

OpKind kind_of(const Op& op) {
  // To compare the names would take longer than a small op.
  auto& known = PerThread<KnownKinds>::get().each;
  auto& [known_op, kind] = known[reinterpret_cast<std::uintptr_t>(&op) % known.size()];
  if (std::exchange(known_op, &op) != &op) kind = {treatment_for_floats(op), arithmetic_of(op)};
  return kind;
}

Treatment treatment_of(const Op& op, DType result) {
  const Treatment treatment = kind_of(op).treatment;
  const bool stays =
      treatment == Treatment::none || op.op_class == OpClass::random || dtypes::inexact.has(result);
  return stays ? treatment : Treatment::decides;
}

}  // namespace opx::shadow
