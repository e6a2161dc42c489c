#include "opx/limits.hpp"

#include "array/elements/dtypes.hpp"
#include "array/refusal.hpp"

namespace opx {
namespace {

[[noreturn]] void refuse_limits(const char* asked, DType dtype, DTypeSet taken, const Site& site) {
  const char* const advice = dtypes::inexact.has(dtype)    ? "Use finfo."
                             : dtypes::integers.has(dtype) ? "Use iinfo."
                                                           : "Pass one of those.";
  refuse<DTypeError>(fmt::format("{}({})", asked, to_string(dtype)), site,
                     fmt::format("it takes only {}. {}", to_string(taken), advice));
}

}  // namespace

FloatInfo finfo(DType dtype, Site site) {
  if (!dtypes::inexact.has(dtype)) refuse_limits("finfo", dtype, dtypes::inexact, site);
  const double most = largest_finite(dtype);
  switch (part_dtype(dtype)) {
    case DType::f16: return {16, 0x1p-10, most, -most, 0x1p-14};
    case DType::bf16: return {16, 0x1p-7, most, -most, 0x1p-126};
    case DType::f32: return {32, 0x1p-23, most, -most, 0x1p-126};
    default: return {64, 0x1p-52, most, -most, 0x1p-1022};
  }
}

IntegerInfo iinfo(DType dtype, Site site) {
  if (!dtypes::integers.has(dtype)) refuse_limits("iinfo", dtype, dtypes::integers, site);
  const int bits = static_cast<int>(8 * size_of(dtype));
  const std::uint64_t all_ones = ~std::uint64_t{0} >> (64 - bits);
  if (dtypes::unsigned_integers.has(dtype)) return {bits, 0, all_ones};
  return {bits, -static_cast<std::int64_t>(all_ones / 2) - 1, all_ones / 2};
}

}  // namespace opx
