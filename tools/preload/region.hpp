#pragma once

// These types walk an operand's elements in each of BLAS's storage schemes. Values are tested by their bits,
// so that the program's floating-point flags stay as they are.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "support/common/non_finite.hpp"

namespace opx::preload {

using Index = std::int64_t;

/// BLAS's type letters.
enum class Type : std::uint8_t { s, d, c, z };

constexpr bool is_complex(Type type) { return type == Type::c || type == Type::z; }
constexpr Type real_of(Type type) { return type == Type::s || type == Type::c ? Type::s : Type::d; }
constexpr Index size_of(Type type) { return (real_of(type) == Type::s ? 4 : 8) * (is_complex(type) ? 2 : 1); }

/// `vector` has an increment, and `list` has none.
enum class Storage : std::uint8_t { full, band, packed, vector, list };

/// An operand's shape as it is stored, which is column by column.
struct Shape {
  static constexpr Index unbounded = Index{1} << 60U;

  Index rows = 0;
  Index columns = 1;
  Storage storage = Storage::full;
  /// How many diagonals it has on each side of the main one.
  Index below = unbounded;
  Index above = unbounded;
  bool skips_diagonal = false;
  /// The routine's equation has the transpose of what is stored.
  bool flipped = false;

  [[nodiscard]] bool is_matrix() const { return storage != Storage::vector && storage != Storage::list; }

  [[nodiscard]] Shape transposed_if(bool transposed) const {
    return {rows, columns, storage, below, above, skips_diagonal, flipped != transposed};
  }

  [[nodiscard]] Index size() const {
    const auto triangle = [](Index side) { return side > 0 ? side * (side + 1) / 2 : 0; };
    const Index cut_below = triangle(rows - below - 1) - triangle(rows - below - 1 - columns);
    const Index cut_above = triangle(columns - above - 1) - triangle(columns - above - 1 - rows);
    return rows * columns - cut_below - cut_above - (skips_diagonal ? std::min(rows, columns) : 0);
  }
};

template <class Bits>
struct FloatBits {
  static constexpr Bits sign = Bits{1} << (8 * sizeof(Bits) - 1);
  static constexpr Bits least_exponent = Bits{1} << (sizeof(Bits) == 4 ? 23U : 52U);
  static constexpr Bits infinity = sign - least_exponent;

  static Bits at(const std::byte* first, Index place) {
    Bits bits = 0;
    std::memcpy(&bits, first + place * static_cast<Index>(sizeof(Bits)), sizeof(Bits));
    return bits;
  }

  /// R marks a missing value with a NaN whose lower half is this number, and arithmetic passes it on.
  static bool is_missing(Bits bits) { return sizeof(Bits) == 8 && static_cast<std::uint32_t>(bits) == 1954; }

  static bool all_finite(const std::byte* first, Index count) {
    // An exponent of all ones carries into the sign.
    Bits carries = 0;
    for (Index i = 0; i < count; ++i) carries |= (at(first, i) & infinity) + least_exponent;
    return (carries & sign) == 0;
  }
};

struct NonFiniteElement {
  /// The indices are those of the routine's equation, not of the storage.
  Index row = 0;
  Index column = 0;
  NonFiniteMask non_finites = 0;
  bool negative_inf = false;
};

struct Region {
  const std::byte* first = nullptr;
  Type type = Type::d;
  Shape shape{};
  /// The leading dimension, or a vector's increment.
  Index stride = 1;

  /// Calls `visit(NonFiniteElement)` for each element that isn't finite.
  template <class Visit>
  void for_each_non_finite_element(const Visit& visit) const {
    for (Index column = 0; column < shape.columns; ++column) {
      if (real_of(type) == Type::s) {
        visit_column<FloatBits<std::uint32_t>>(column, visit);
      } else {
        visit_column<FloatBits<std::uint64_t>>(column, visit);
      }
    }
  }

 private:
  [[nodiscard]] Index offset(Index row, Index column) const {
    switch (shape.storage) {
      case Storage::full: return row + column * stride;
      case Storage::band: return shape.above + row - column + column * stride;
      case Storage::packed:
        return row + (shape.below == 0 ? column * (column + 1) : column * (2 * shape.rows - column - 1)) / 2;
      default: return (stride < 0 ? row + 1 - shape.rows : row) * stride;
    }
  }

  template <class Float, class Visit>
  void visit_column(Index column, const Visit& visit) const {
    Index begin = std::max<Index>(column - shape.above, 0);
    Index end = std::min(column + shape.below + 1, shape.rows);
    if (shape.skips_diagonal && shape.below == 0) end = std::min(end, column);
    if (shape.skips_diagonal && shape.above == 0) begin = column + 1;
    if (begin >= end) return;
    const Index parts = is_complex(type) ? 2 : 1;
    const std::byte* const top = first + offset(begin, column) * size_of(type);
    const Index step = shape.is_matrix() ? 1 : stride;
    if (step == 1 && Float::all_finite(top, (end - begin) * parts)) return;
    for (Index row = begin; row < end; ++row) {
      NonFiniteElement element =
          shape.flipped ? NonFiniteElement{column, row} : NonFiniteElement{row, column};
      for (Index part = 0; part < parts; ++part) {
        const auto bits = Float::at(top, (row - begin) * step * parts + part);
        const auto magnitude = bits & ~Float::sign;
        if (magnitude < Float::infinity || Float::is_missing(bits)) continue;
        element.non_finites |= magnitude == Float::infinity ? inf_bit : nan_bit;
        element.negative_inf |= bits == (Float::sign | Float::infinity);
      }
      if (element.non_finites != 0) visit(element);
    }
  }
};

}  // namespace opx::preload
