#include "ops/reduce/reduction_op.hpp"

#include "backends/cpu/reduce/small_reduction.hpp"

namespace opx {
namespace {

/// Returns the dtypes that the option `.dtype` may ask for.
DTypeSet wider_dtypes(DType input, DType natural) {
  if (dtypes::complexes.has(input)) return {input, DType::c128};
  if (input == DType::f64) return {input};
  DTypeSet wider{natural, DType::f32, DType::f64};
  if (size_of(input) == 1) wider = wider | dtypes::halves;
  if (dtypes::floats.has(natural)) return wider;
  for (const DType integer : dtypes::integers.members()) {
    const bool keeps_sign = dtypes::signed_integers.has(integer) || !dtypes::signed_integers.has(input);
    if (integer == input || input == DType::boolean || (keeps_sign && size_of(integer) > size_of(input)))
      wider = wider | DTypeSet{integer};
  }
  return wider;
}

}  // namespace

DType reduced_dtype(const Call& call, DType input, std::optional<DType> asked) {
  const DType natural = result_dtype(call.op->gives, input);
  if (!asked || *asked == natural) return natural;
  const DTypeSet allowed = wider_dtypes(input, natural);
  if (!allowed.has(*asked)) {
    call.refuse<DTypeError>(
        "dtype is {}, but it can only ask for a wider result: {}.\nTo narrow, convert the result with "
        "astype.",
        to_string(*asked), to_string(allowed));
  }
  return *asked;
}

[[gnu::flatten, gnu::hot]] bool try_short_reduction(ShortCall& call, const Reducing& reducing,
                                                    const Axes& axes, bool keep_dims, DType result) {
  const Layout& layout = call.x()->layout;
  const ArrayState* const y = call.y();
  if (call.dtype() != reducing.compute || !layout.dense_c || layout.size < 2 ||
      layout.size > cpu::max_small_reduction)
    return false;
  if (y != nullptr && (!y->layout.dense_c || y->layout.shape != layout.shape)) return false;
  const auto rank = static_cast<std::int64_t>(layout.rank());
  AxisMask mask = ~AxisMask{0};
  if (axes.listed()) {
    mask = 0;
    for (const std::int64_t axis : *axes.listed()) {
      if (axis < -rank || axis >= rank) return false;
      mask |= 1U << (axis < 0 ? axis + rank : axis);
    }
  }

  // The array is a matrix if its axes change once at most between kept and reduced.
  Dims shape;
  std::int64_t tads = 1;
  std::int64_t length = 1;
  bool tads_are_rows = true;
  std::size_t axis = 0;
  for (const std::int64_t extent : layout.shape) {
    const bool is_reduced = has_axis(mask, axis++);
    if (!is_reduced || keep_dims) shape.push_back(is_reduced ? 1 : extent);
    if (extent == 1) continue;
    if (is_reduced != tads_are_rows && tads > 1 && length > 1) return false;
    tads_are_rows = is_reduced;
    (is_reduced ? length : tads) *= extent;
  }
  const ArrayState* const z = call.prepare(result, shape, tads);
  return z != nullptr &&
         cpu::try_small_reduction(reducing,
                                  {call.dtype(), result, tads_are_rows, call.x()->plain_address,
                                   y != nullptr ? y->plain_address : nullptr, z->plain_address, tads, length},
                                  call.watches());
}

}  // namespace opx
