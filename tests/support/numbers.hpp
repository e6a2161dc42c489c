#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "opx/dtype.hpp"
#include "opx/scalar.hpp"

// These helpers hold an element of any real dtype in one C++ type, and use none of the library's conversions.

namespace opx::test {

using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64, "The reference must hold any 64-bit integer exactly.");

inline constexpr Real infinity = std::numeric_limits<Real>::infinity();
inline constexpr Real not_a_number = std::numeric_limits<Real>::quiet_NaN();

inline constexpr std::array float_dtypes{DType::f16, DType::bf16, DType::f32, DType::f64};
inline constexpr std::array wide_floats{DType::f32, DType::f64};
inline constexpr std::array integer_dtypes{DType::u8, DType::u16, DType::u32, DType::u64,
                                           DType::i8, DType::i16, DType::i32, DType::i64};
inline constexpr std::array all_dtypes{DType::boolean, DType::u8,  DType::u16, DType::u32, DType::u64,
                                       DType::i8,      DType::i16, DType::i32, DType::i64, DType::f16,
                                       DType::bf16,    DType::f32, DType::f64};

struct Format {
  std::int64_t bytes = 0;
  /// The number of bits in an integer's magnitude or a float's significand.
  int digits = 0;
  /// The least and the greatest finite value.
  Real lowest = 0;
  Real highest = 0;
  bool is_float = false;
  /// The least normal float is 2 to this power.
  int min_exponent = 0;
};

/// The dtype must not be complex.
const Format& format_of(DType dtype);
/// Returns the size of an element in bytes. The dtype may be complex.
std::int64_t width_of(DType dtype);

/// Whether `wide` has every value of `narrow`.
bool holds_all(DType wide, DType narrow);

/// Rounds to the nearest value of a float dtype, with ties to even.
Real round_to(DType dtype, Real value);
/// Rounds a C++ number as an op on that dtype does. Beside 16-bit floats, it is rounded to f32.
Real as_operand(DType dtype, Real number);
/// The gap between a float dtype's values around a finite `value`.
Real ulp(DType dtype, Real value);

/// Returns the integer's bits in two's complement.
std::uint64_t bits_of(Real integer);
/// Decodes an element from the low bytes of `bits`, so an integer wraps.
Real from_bits(DType dtype, std::uint64_t bits);

/// Converts a value as `astype` promises to.
Real cast(DType from, DType to, Real value);

Real load(DType dtype, const std::byte* element);
/// Floats are rounded; an integer must fit.
void store(DType dtype, std::byte* element, Real value);

/// Returns the number as a caller would write it: a `double` for a float dtype, else a 64-bit integer.
Scalar scalar_for(DType dtype, Real value);

/// The values of a dtype at which arithmetic changes its behaviour.
const std::vector<Real>& edge_values(DType dtype);

}  // namespace opx::test
