// Every device converts elements by these rules. The file has no includes and no guard, since NVRTC compiles
// it too. Whoever includes it supplies `widen(Float16)` and `narrow_to_f16`.

__attribute__((always_inline)) inline float widen(BFloat16 value) {
  return std::bit_cast<float>(std::uint32_t{value.bits} << 16U);
}

template <Half To>
__attribute__((always_inline)) inline To narrow(float value) {
  if constexpr (std::is_same_v<To, Float16>) {
    return narrow_to_f16(value);
  } else {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
    const std::uint32_t to_nearest_even = (magnitude + 0x7FFFU + ((magnitude >> 16U) & 1U)) >> 16U;
    const std::uint32_t result = magnitude > 0x7F800000U ? 0x7FC0U : to_nearest_even;
    To half;
    half.bits = static_cast<std::uint16_t>(result | ((bits >> 16U) & 0x8000U));
    return half;
  }
}

/// Rounds to the neighbouring float with an odd last bit, unless exact. Narrowing that to 16 bits gives what
/// one rounding would have; going through the nearest float wouldn't always.
template <class From>
__attribute__((always_inline)) inline float round_to_odd(From value) {
  if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
    // The bits that a double can't hold are folded into one sticky bit that it can.
    const bool wide = value > (From{1} << 53U) || (std::is_signed_v<From> && value / (From{1} << 53U) != 0);
    const From sticky = (value & 0xFFF) != 0 ? 0x1000 : 0;
    return round_to_odd(static_cast<double>(wide ? (value & ~From{0xFFF}) | sticky : value));
  } else if constexpr (std::is_integral_v<From>) {
    return sizeof(From) < 4 ? static_cast<float>(value) : round_to_odd(static_cast<double>(value));
  } else {
    const auto nearest = static_cast<float>(value);
    const From before = std::abs(value);
    const From after = std::abs(static_cast<From>(nearest));
    const std::uint32_t truncated = std::bit_cast<std::uint32_t>(nearest) - (after > before ? 1U : 0U);
    return std::bit_cast<float>(truncated | (after != before ? 1U : 0U));
  }
}

template <ComplexElement To, class Part>
__attribute__((always_inline)) inline To convert(Part real, Part imaginary) {
  return To(static_cast<typename To::value_type>(real), static_cast<typename To::value_type>(imaginary));
}

template <class To, class From>
__attribute__((always_inline)) inline To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (ComplexElement<From> && ComplexElement<To>) {
    return convert<To>(value.real(), value.imag());
  } else if constexpr (ComplexElement<From> && std::is_same_v<To, bool>) {
    return value.real() != 0 || value.imag() != 0;
  } else if constexpr (ComplexElement<From>) {
    return convert<To>(value.real());
  } else if constexpr (ComplexElement<To>) {
    return To(convert<typename To::value_type>(value), 0);
  } else if constexpr (Half<From>) {
    return convert<To>(widen(value));
  } else if constexpr (Half<To>) {
    return narrow<To>(round_to_odd(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    constexpr auto lowest = static_cast<From>(Limits::min());
    constexpr From past_highest = static_cast<From>(To{1} << (Limits::digits - 1)) * 2;
    const From low = value < lowest ? lowest : value;
    const auto truncated = static_cast<To>(value < past_highest ? low : From{0});  // NaN gives 0.
    return value >= past_highest ? Limits::max() : truncated;
  } else {
    return static_cast<To>(value);
  }
}

/// Returns the number that the panic check tests. For a complex element it is a NaN part, else the larger
/// part. Set `inf_first` if the check ignores NaN, so that a NaN part can't hide an Inf.
template <class T>
__attribute__((always_inline)) inline double value_for_check(T value, bool inf_first = false) {
  if constexpr (ComplexElement<T>) {
    const double real = value.real();
    const double imaginary = value.imag();
    if (real != real) return inf_first && std::abs(imaginary) > 0x1.fffffffffffffp1023 ? imaginary : real;
    if (inf_first && std::abs(real) > 0x1.fffffffffffffp1023) return real;
    return std::abs(real) >= std::abs(imaginary) ? real : imaginary;
  } else {
    return convert<double>(value);
  }
}
