#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "opx/array.hpp"
#include "support/numbers.hpp"
#include "support/random.hpp"

namespace opx::test {

using Shape = std::vector<std::int64_t>;
using Values = std::vector<Real>;
using Bytes = std::vector<std::byte>;

/// The byte between and around the elements. Read as a float it is a NaN, so a stray read shows.
inline constexpr std::byte filler{0xFF};

std::int64_t size_of(const Shape& shape);
Shape strides_of(const Shape& shape, Order order = Order::c);
/// The strides may be permuted, stepped, padded or reversed, but no two elements meet.
Shape random_strides(Random& random, const Shape& shape);
/// Returns the offset of each element, in row-major order.
std::vector<std::int64_t> offsets_of(const Shape& shape, const Shape& strides);
/// Converts a row-major position to an index.
Shape index_of(std::int64_t position, const Shape& shape);

/// An array in memory that the test owns, and reads and writes without the library.
struct View {
  DType dtype = DType::f32;
  Shape shape{};
  Shape strides{};
  std::shared_ptr<Bytes> memory{};
  /// The offset of element 0, in bytes.
  std::int64_t offset = 0;
  /// Whether a GPU gets the host memory to stage, instead of a device copy. Views of one memory must agree.
  bool staged = false;

  /// These return how many bytes the elements reach before element 0, and how many they span.
  [[nodiscard]] std::int64_t bytes_before() const;
  [[nodiscard]] std::int64_t bytes_spanned() const;

  /// On a GPU this views a copy, unless it is staged. To see what is written there, place it in a `Trial`.
  [[nodiscard]] Array array() const;
  /// Returns the elements in row-major order.
  [[nodiscard]] Values read() const;
  void write(const Values& values) const;
  [[nodiscard]] std::string text() const;
};

/// Makes a view in new memory, with `margin` elements of filler at each end. Empty `strides` mean C order.
View allocate(DType dtype, const Shape& shape, const Shape& strides = {}, std::int64_t margin = 0);
View view_of(DType dtype, const Values& values, const Shape& shape, const Shape& strides = {},
             std::int64_t margin = 0);
View vector_of(DType dtype, const Values& values);

/// Reads an array's elements in row-major order, from its memory or, if it is on a GPU, from a copy.
Values values_of(const Array& anywhere);
Bytes bytes_of(const Array& anywhere);

}  // namespace opx::test
