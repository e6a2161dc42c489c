#include "support/numbers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace opx::test {
namespace {

static_assert(std::endian::native == std::endian::little, "load and store take the low bytes first.");

constexpr std::uint64_t half_sign = 0x8000;

template <class T>
constexpr Format native_format() {
  using Limits = std::numeric_limits<T>;
  return {.bytes = sizeof(T),
          .digits = Limits::digits,
          .lowest = Limits::lowest(),
          .highest = Limits::max(),
          .is_float = !Limits::is_integer,
          .min_exponent = Limits::min_exponent - 1};
}

// The entries follow the order of `DType`.
constexpr std::array formats{native_format<bool>(),
                             native_format<std::uint8_t>(),
                             native_format<std::uint16_t>(),
                             native_format<std::uint32_t>(),
                             native_format<std::uint64_t>(),
                             native_format<std::int8_t>(),
                             native_format<std::int16_t>(),
                             native_format<std::int32_t>(),
                             native_format<std::int64_t>(),
                             Format{2, 11, -65504, 65504, true, -14},
                             Format{2, 8, -0x1.FEp127L, 0x1.FEp127L, true, -126},
                             native_format<float>(),
                             native_format<double>()};

// Lists a 16-bit float's magnitudes, indexed by their bits. The last is the power of two that Inf stands for.
std::vector<double> list_magnitudes(const Format& format) {
  const int steps = 1 << (format.digits - 1);
  std::vector<double> magnitudes{0};
  for (int bits = 0; magnitudes.back() <= format.highest; ++bits) {
    const int binade = std::max(bits / steps - 1, 0);
    magnitudes.push_back(magnitudes.back() + std::ldexp(1.0, format.min_exponent + binade) / steps);
  }
  return magnitudes;
}

const std::vector<double>& magnitudes_of(DType dtype) {
  static const std::vector<double> f16 = list_magnitudes(format_of(DType::f16));
  static const std::vector<double> bf16 = list_magnitudes(format_of(DType::bf16));
  return dtype == DType::f16 ? f16 : bf16;
}

Real decode_half(DType dtype, std::uint64_t bits) {
  const std::vector<double>& magnitudes = magnitudes_of(dtype);
  const std::size_t rank = bits % half_sign;
  if (rank >= magnitudes.size()) return not_a_number;
  const Real magnitude = rank + 1 == magnitudes.size() ? infinity : magnitudes[rank];
  return (bits & half_sign) == 0 ? magnitude : -magnitude;
}

std::uint64_t encode_half(DType dtype, Real value) {
  if (std::isnan(value)) return half_sign - 1;
  const std::vector<double>& magnitudes = magnitudes_of(dtype);
  const Real magnitude = std::abs(value);
  const auto above = std::upper_bound(magnitudes.begin(), magnitudes.end(), magnitude);
  auto bits = static_cast<std::uint64_t>(above - magnitudes.begin()) - 1;
  if (above != magnitudes.end()) {
    const double midpoint = (magnitudes[bits] + *above) / 2;
    if (magnitude > midpoint || (magnitude == midpoint && bits % 2 == 1)) ++bits;
  }
  return std::signbit(value) ? bits | half_sign : bits;
}

std::uint64_t encode(DType dtype, Real value) {
  if (dtype == DType::f64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  if (dtype == DType::f32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return format_of(dtype).is_float ? encode_half(dtype, value) : bits_of(value);
}

std::vector<Real> list_edges(DType dtype) {
  const Format& format = format_of(dtype);
  if (dtype == DType::boolean) return {0, 1};
  if (!format.is_float) {
    const Real middle = std::ceil(format.highest / 2);
    std::vector<Real> edges{0, 1, 2, 7, middle - 1, middle, format.highest - 1, format.highest};
    if (format.lowest < 0) edges.insert(edges.end(), {-1, -2, -7, format.lowest + 1, format.lowest});
    return edges;
  }
  const Real least = ulp(dtype, 0);
  const Real normal = std::ldexp(1.0L, format.min_exponent);
  std::vector<Real> edges{not_a_number};
  for (const Real magnitude : {0.0L, least, 3 * least, normal - least, normal, 0.5L, 1.0L, 1 + ulp(dtype, 1),
                               2.0L, 3.0L, format.highest / 2, format.highest, infinity}) {
    edges.insert(edges.end(), {magnitude, -magnitude});
  }
  return edges;
}

}  // namespace

const Format& format_of(DType dtype) { return formats.at(static_cast<std::size_t>(dtype)); }

std::int64_t width_of(DType dtype) {
  return dtype == DType::c64 ? 8 : dtype == DType::c128 ? 16 : format_of(dtype).bytes;
}

bool holds_all(DType wide, DType narrow) {
  const Format& outer = format_of(wide);
  const Format& inner = format_of(narrow);
  return (outer.is_float || !inner.is_float) && outer.digits >= inner.digits &&
         outer.lowest <= inner.lowest && outer.highest >= inner.highest;
}

Real round_to(DType dtype, Real value) {
  if (dtype == DType::f64) return static_cast<double>(value);
  if (dtype == DType::f32) return static_cast<float>(value);
  return from_bits(dtype, encode(dtype, value));
}

Real as_operand(DType dtype, Real number) {
  if (!format_of(dtype).is_float) return number;
  return round_to(dtype == DType::f64 ? dtype : DType::f32, static_cast<double>(number));
}

Real ulp(DType dtype, Real value) {
  const Format& format = format_of(dtype);
  const int exponent = value == 0 ? format.min_exponent : std::max(std::ilogb(value), format.min_exponent);
  return std::ldexp(1.0L, exponent - format.digits + 1);
}

std::uint64_t bits_of(Real integer) {
  return integer < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(integer))
                     : static_cast<std::uint64_t>(integer);
}

Real from_bits(DType dtype, std::uint64_t bits) {
  const Format& format = format_of(dtype);
  if (dtype == DType::f64) return std::bit_cast<double>(bits);
  if (dtype == DType::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (format.is_float) return decode_half(dtype, bits);
  const std::int64_t spare = 64 - 8 * format.bytes;
  if (format.lowest < 0) return static_cast<std::int64_t>(bits << spare) >> spare;
  return bits << spare >> spare;
}

Real cast(DType from, DType to, Real value) {
  const Format& format = format_of(to);
  if (to == DType::boolean) return value != 0 ? 1 : 0;
  if (format.is_float) return round_to(to, value);
  if (!format_of(from).is_float) return from_bits(to, bits_of(value));
  if (std::isnan(value)) return 0;
  return from_bits(to, bits_of(std::clamp(std::trunc(value), format.lowest, format.highest)));
}

Real load(DType dtype, const std::byte* element) {
  std::uint64_t bits = 0;
  for (std::int64_t i = 0; i < format_of(dtype).bytes; ++i) {
    bits |= std::to_integer<std::uint64_t>(element[i]) << (8 * i);
  }
  return from_bits(dtype, bits);
}

void store(DType dtype, std::byte* element, Real value) {
  const std::uint64_t bits = encode(dtype, value);
  std::memcpy(element, &bits, static_cast<std::size_t>(format_of(dtype).bytes));
}

Scalar scalar_for(DType dtype, Real value) {
  if (format_of(dtype).is_float) return static_cast<double>(value);
  if (value < 0) return static_cast<std::int64_t>(value);
  return static_cast<std::uint64_t>(value);
}

const std::vector<Real>& edge_values(DType dtype) {
  static const auto edges = [] {
    std::array<std::vector<Real>, all_dtypes.size()> lists;
    std::transform(all_dtypes.begin(), all_dtypes.end(), lists.begin(), list_edges);
    return lists;
  }();
  return edges.at(static_cast<std::size_t>(dtype));
}

}  // namespace opx::test
