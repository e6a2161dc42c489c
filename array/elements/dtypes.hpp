#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "opx/dtype.hpp"

namespace opx {

/// The number of dtypes that kernels work on. They are all but `utf8`, and come first in `DType`.
inline constexpr std::size_t storable_dtype_count = 15;

constexpr std::size_t index_of(DType dtype) { return static_cast<std::size_t>(dtype); }

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> members) {
    for (const DType member : members) bits_ |= 1U << index_of(member);
  }

  [[nodiscard]] constexpr bool has(DType dtype) const { return ((bits_ >> index_of(dtype)) & 1U) != 0; }
  [[nodiscard]] std::vector<DType> members() const;

  constexpr DTypeSet operator|(DTypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  std::uint32_t bits_ = 0;
};

/// Returns text such as "f32, f64".
std::string to_string(DTypeSet set);

namespace dtypes {
inline constexpr DTypeSet unsigned_integers{DType::u8, DType::u16, DType::u32, DType::u64};
inline constexpr DTypeSet signed_integers{DType::i8, DType::i16, DType::i32, DType::i64};
inline constexpr DTypeSet integers = unsigned_integers | signed_integers;
inline constexpr DTypeSet halves{DType::f16, DType::bf16};
inline constexpr DTypeSet floats = halves | DTypeSet{DType::f32, DType::f64};
inline constexpr DTypeSet numbers = integers | floats;
inline constexpr DTypeSet reals = numbers | DTypeSet{DType::boolean};
inline constexpr DTypeSet complexes{DType::c64, DType::c128};
/// The dtypes that can hold a NaN or an Inf.
inline constexpr DTypeSet inexact = floats | complexes;
inline constexpr DTypeSet storable = reals | complexes;
}  // namespace dtypes

/// The size of each dtype's element, in bytes. A `utf8` element is a view of its text.
inline constexpr std::array<std::int8_t, storable_dtype_count + 1> element_sizes{
    1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, sizeof(std::string_view)};

constexpr std::int64_t size_of(DType dtype) { return element_sizes[index_of(dtype)]; }

/// Returns the dtype of a complex dtype's parts, or any other dtype unchanged.
constexpr DType part_dtype(DType dtype) {
  return dtype == DType::c64 ? DType::f32 : dtype == DType::c128 ? DType::f64 : dtype;
}

/// Returns the largest finite value of a float dtype, or of a complex dtype's parts.
constexpr double largest_finite(DType dtype) {
  if (dtype == DType::f16) return 0x1.ffcp15;
  if (dtype == DType::bf16) return 0x1.fep127;
  return part_dtype(dtype) == DType::f32 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
}

/// Returns the unsigned dtype of the same size, for copying bits. A complex dtype is returned unchanged,
/// since it is less aligned than that integer.
constexpr DType unsigned_twin(DType dtype) {
  if (dtypes::complexes.has(dtype)) return dtype;
  switch (size_of(dtype)) {
    case 1: return DType::u8;
    case 2: return DType::u16;
    case 4: return DType::u32;
    default: return DType::u64;
  }
}

/// Returns the error text for a dtype that isn't storable.
std::string unstorable_problem(DType dtype);

/// Returns the dtype as C++ spells it, such as "DType::f32".
std::string enumerator_of(DType dtype);

/// The inverse of `to_string`.
std::optional<DType> dtype_named(std::string_view name);

/// Calls `visit(T{})` with the C++ type of a storable dtype.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visit) {
  switch (dtype) {
    case DType::boolean: return visit(bool{});
    case DType::u8: return visit(std::uint8_t{});
    case DType::u16: return visit(std::uint16_t{});
    case DType::u32: return visit(std::uint32_t{});
    case DType::u64: return visit(std::uint64_t{});
    case DType::i8: return visit(std::int8_t{});
    case DType::i16: return visit(std::int16_t{});
    case DType::i32: return visit(std::int32_t{});
    case DType::i64: return visit(std::int64_t{});
    case DType::f16: return visit(Float16{});
    case DType::bf16: return visit(BFloat16{});
    case DType::f32: return visit(float{});
    case DType::c64: return visit(std::complex<float>{});
    case DType::c128: return visit(std::complex<double>{});
    default: return visit(double{});
  }
}

template <class T>
concept Half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class T>
concept ComplexElement = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

}  // namespace opx
