#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "opx/dtype.hpp"
#include "opx/scalar.hpp"

// The elements of every dtype as one C++ type, with none of the library's own conversions.

namespace opx::test {

using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64, "The reference must hold any 64-bit integer exactly.");

inline constexpr Real infinity = std::numeric_limits<Real>::infinity();
inline constexpr Real not_a_number = std::numeric_limits<Real>::quiet_NaN();

inline constexpr std::array float_dtypes{DType::f16, DType::bf16, DType::f32, DType::f64};
inline constexpr std::array integer_dtypes{DType::u8, DType::u16, DType::u32, DType::u64,
                                           DType::i8, DType::i16, DType::i32, DType::i64};
inline constexpr std::array all_dtypes{DType::boolean, DType::u8,  DType::u16, DType::u32, DType::u64,
                                       DType::i8,      DType::i16, DType::i32, DType::i64, DType::f16,
                                       DType::bf16,    DType::f32, DType::f64};

struct Format {
  std::int64_t bytes = 0;
  /// Bits of magnitude; for a float, of its significand.
  int digits = 0;
  /// The least and the greatest finite value.
  Real lowest = 0;
  Real highest = 0;
  bool is_float = false;
  /// The least normal float is 2 to this power.
  int min_exponent = 0;
};

/// Of a real dtype.
const Format& format_of(DType dtype);
/// An element's bytes, for complex dtypes too.
std::int64_t width_of(DType dtype);

/// Whether `wide` has every value of `narrow`.
bool holds_all(DType wide, DType narrow);

/// The nearest value of a float dtype, ties going to the even one.
Real round_to(DType dtype, Real value);
/// The gap between a float dtype's values around a finite `value`.
Real ulp(DType dtype, Real value);

/// An integer in two's complement.
std::uint64_t bits_of(Real integer);
/// The element that the low bytes of `bits` encode. For an integer dtype, this is wrapping.
Real from_bits(DType dtype, std::uint64_t bits);

/// What `astype` promises.
Real cast(DType from, DType to, Real value);

Real load(DType dtype, const std::byte* element);
/// Floats are rounded; an integer must fit.
void store(DType dtype, std::byte* element, Real value);

/// As a host would write the number: a `double` for a float dtype, else a 64-bit integer.
Scalar scalar_for(DType dtype, Real value);

/// The values of a dtype at which arithmetic changes its behaviour.
const std::vector<Real>& edge_values(DType dtype);

}  // namespace opx::test
