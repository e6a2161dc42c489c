#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>

#include "routine.hpp"

namespace opx::preload {

/// Random odd numbers, from the generator SplitMix64.
inline constexpr auto hash_factors = [] {
  std::array<Word, 32> factors{};
  Word state = 0;
  for (Word& factor : factors) {
    Word bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EB;
    factor = (bits ^ bits >> 31U) | 1U;
  }
  return factors;
}();

/// A hash is a sum of products, since the CPU can work on those side by side. Its top bits are its best.
inline Word hash_of_pair(const void* address, Word number) {
  return reinterpret_cast<Word>(address) * hash_factors[30] + number * hash_factors[31];
}

/// `wide` is whether the library's integers have 64 bits.
inline Index integer_at(const void* address, bool wide) {
  return wide ? *static_cast<const std::int64_t*>(address) : *static_cast<const std::int32_t*>(address);
}

inline Index integer_argument(Word word, bool by_value, bool wide) {
  if (by_value) return wide ? static_cast<std::int64_t>(word) : static_cast<std::int32_t>(word);
  // Fortran's pointer may be null, since a routine that returns early never reads it.
  return word == 0 ? -2 : integer_at(reinterpret_cast<const void*>(word), wide);
}

/// Says which arguments of a routine are integers or options, with a bit for each. Calls that agree in those
/// have the same sizes, bytes and flops, so only the first of them has to be read by its signature.
struct SizeArguments {
  std::uint32_t integers = 0;
  std::uint32_t options = 0;

  /// Returns a hash of those arguments of a call, which can be added to a `hash_of_pair`.
  [[nodiscard]] Word hash(const Arguments& arguments, bool by_value, bool wide) const {
    Word sum = 0;
    const auto mix = [&](std::uint32_t bits, const auto& value_of) {
      for (; bits != 0; bits &= bits - 1) {
        const unsigned place = std::countr_zero(bits);
        sum += value_of(arguments.words[place]) * hash_factors[place];
      }
    };
    const auto lower_half = [](Word word) { return static_cast<std::uint32_t>(word); };
    if (!by_value) {
      mix(integers, [&](Word word) { return integer_argument(word, false, wide); });
      mix(options, [](Word word) { return *reinterpret_cast<const std::uint8_t*>(word); });
    } else if (wide) {
      mix(integers, std::identity());
      mix(options, lower_half);
    } else {
      mix(integers | options, lower_half);
    }
    return sum;
  }

  friend bool operator==(const SizeArguments&, const SizeArguments&) = default;
};

}  // namespace opx::preload
