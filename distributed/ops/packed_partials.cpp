#include "distributed/ops/packed_partials.hpp"

#include <cmath>
#include <limits>

#include "array/elements/dtypes.hpp"
#include "distributed/communication/collective.hpp"

namespace opx::mpi {
namespace {

constexpr Word sign_bit = Word{1} << 63U;
constexpr Word nan_key = ~Word{0};

DType widest_of(DType dtype) {
  if (dtypes::inexact.has(dtype)) return dtypes::complexes.has(dtype) ? DType::c128 : DType::f64;
  return dtypes::signed_integers.has(dtype) ? DType::i64 : DType::u64;
}

}  // namespace

PackedPartials words_of(const Array& x) {
  const Unobserved unobserved;
  const Array wide = dense_on_host(x.astype(widest_of(x.dtype())));
  PackedPartials words(wide.size() * size_of(wide.dtype()) / sizeof(Word));
  std::copy_n(state_of(wide).address(), words.size() * sizeof(Word),
              reinterpret_cast<std::byte*>(words.data()));
  return words;
}

Array array_of(const PackedPartials& words, DType dtype, const Dims& shape) {
  const Unobserved unobserved;
  const Array wide = empty(shape, {.dtype = widest_of(dtype), .device = Device::cpu()});
  std::copy_n(reinterpret_cast<const std::byte*>(words.data()), wide.size() * size_of(wide.dtype()),
              state_of(wide).address());
  return wide.astype(dtype);
}

PackedPartials keys_of(const Array& x, bool reversed) {
  const DType wide = widest_of(x.dtype());
  PackedPartials keys = words_of(x);
  for (Word& key : keys) {
    const bool is_nan = wide == DType::f64 && (key & ~sign_bit) > word_of(HUGE_VAL);
    // Both zeros get one key.
    if (wide == DType::f64) key = (key & sign_bit) != 0 ? 0 - key : key | sign_bit;
    if (wide == DType::i64) key ^= sign_bit;
    key = is_nan ? nan_key : reversed ? ~key : key;
  }
  return keys;
}

Array array_of_keys(PackedPartials keys, bool reversed, DType dtype, const Dims& shape) {
  const DType wide = widest_of(dtype);
  for (Word& key : keys) {
    const bool is_nan = wide == DType::f64 && key == nan_key;
    if (reversed) key = ~key;
    if (wide == DType::f64) key = (key & sign_bit) != 0 ? key ^ sign_bit : 0 - key;
    if (wide == DType::i64) key ^= sign_bit;
    if (is_nan) key = word_of(std::numeric_limits<double>::quiet_NaN());
  }
  return array_of(keys, dtype, shape);
}

}  // namespace opx::mpi
