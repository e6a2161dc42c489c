#include "ops/reduce/reduction_op.hpp"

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

}  // namespace opx
