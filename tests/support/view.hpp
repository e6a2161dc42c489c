#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ops/support/numbers.hpp"
#include "opx/array.hpp"

namespace opx_test {
class DeviceBytes;
}

namespace opx::test {

using Shape = std::vector<std::int64_t>;
using Values = std::vector<Real>;
using Bytes = std::vector<std::byte>;

/// What memory holds between and around the elements. Read as a float it is a NaN, so a stray read shows.
inline constexpr std::byte filler{0xFF};

std::int64_t size_of(const Shape& shape);
Shape strides_of(const Shape& shape, Order order = Order::c);
/// The offset of each element, in row-major order.
std::vector<std::int64_t> offsets_of(const Shape& shape, const Shape& strides);
/// The index of the element that is `position`th in row-major order.
Shape index_of(std::int64_t position, const Shape& shape);

/// An array in memory that the test owns, and reads and writes without the library.
struct View {
  DType dtype = DType::f32;
  Shape shape{};
  Shape strides{};
  std::shared_ptr<Bytes> memory{};
  /// Of element 0, in bytes.
  std::int64_t offset = 0;
  /// Whether a GPU is given the host's memory, to stage, and not a copy in its own. Views of one memory
  /// agree.
  bool staged = false;

  /// How far the elements reach before element 0, and how much they span, in bytes.
  [[nodiscard]] std::int64_t bytes_before() const;
  [[nodiscard]] std::int64_t bytes_spanned() const;

  /// On a GPU this views a copy, unless it is staged. To see what is written there, use a `Mirror`.
  [[nodiscard]] Array array() const;
  /// In row-major order.
  [[nodiscard]] Values read() const;
  void write(const Values& values) const;
  [[nodiscard]] std::string text() const;
};

/// Puts views on the default device. A GPU gets a copy of each one's whole memory, margins and all, so that
/// its kernels meet the same misalignment, strides and overlap.
class Mirror {
 public:
  Array array(const View& view);
  /// Brings every byte back to the views' memory.
  void copy_back() const;

 private:
  std::map<std::shared_ptr<Bytes>, std::shared_ptr<const opx_test::DeviceBytes>> copies_;
};

/// A view in new memory, with `margin` elements of filler at each end. Empty `strides` mean C order.
View allocate(DType dtype, const Shape& shape, const Shape& strides = {}, std::int64_t margin = 0);
View view_of(DType dtype, const Values& values, const Shape& shape, const Shape& strides = {},
             std::int64_t margin = 0);
View vector_of(DType dtype, const Values& values);

/// An array's elements in row-major order, straight from its memory, or from a copy if it is on a GPU.
Values values_of(const Array& anywhere);
Bytes bytes_of(const Array& anywhere);

}  // namespace opx::test
