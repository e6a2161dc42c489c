#pragma once

// Note [One prototype]. On x86-64 and AArch64 Linux, integers and pointers fill one row of registers and then
// the stack, 8 bytes each, and floats fill another. So one prototype, as long as the longest, passes on any
// routine's arguments bit for bit: Fortran's hidden string lengths, whether or not the caller gave them, and
// integers of either width. What it takes beyond the true arguments is only copied.

#include <array>
#include <cstdint>
#include <tuple>

#include "region.hpp"

namespace opx::preload {

class Call;

using Word = std::uint64_t;

/// The first two floating-point registers. They hold CBLAS's real scalars, and any real or complex result.
struct Floats {
  double first;
  double second;
};

struct Arguments {
  /// The longest routine, `zheevr`, has 23 arguments and 3 string lengths.
  std::array<Word, 26> words;
  Floats floats;
};

/// The signature of a batch is that of each of its items.
enum class Interface : std::uint8_t { fortran, cblas, cblas_batch };

/// What a routine's symbol says of its integers: nothing, 32 bits or 64.
enum class Integers : std::uint8_t { unknown, narrow, wide };

struct Routine {
  /// The exported symbol, such as "cblas_dgemm" or "dgemm_".
  const char* symbol;
  /// The name that all its symbols share, such as "dgemm".
  const char* name;
  Type type;
  Interface interface;
  Integers integers;
  void (*signature)(Call&);

  [[nodiscard]] bool is_cblas() const { return interface != Interface::fortran; }
};

template <class Result>
Result invoke(void* function, const Arguments& arguments) {
  const auto with = [&](auto... words) {
    using Function = Result (*)(decltype(words)..., double, double);
    return reinterpret_cast<Function>(function)(words..., arguments.floats.first, arguments.floats.second);
  };
  return std::apply(with, arguments.words);
}

}  // namespace opx::preload
