#pragma once

// The commonest gemm has two small matrices and no factors. While nothing is recorded, it needs no `BlasJob`,
// whose bookkeeping would take longer than its arithmetic.

#include <cstdint>
#include <variant>

#include "linalg/small_calls.hpp"

namespace opx::linalg {

[[gnu::always_inline]] inline bool is_whole_number(const Scalar& number, std::int64_t value) {
  const auto* const whole = std::get_if<std::int64_t>(&detail::ScalarAccess::value(number));
  return whole != nullptr && *whole == value;
}

/// The array has that shape, and elements of that size.
[[gnu::always_inline]] inline void describe_plain(cpu::SmallMatrix& matrix, const ArrayState& array,
                                                  std::int64_t rows, std::int64_t columns,
                                                  std::int64_t size) {
  const std::int64_t* const strides = array.layout.strides.begin();
  matrix.data = array.buffer->address() + array.offset * size;
  matrix.rows = rows;
  matrix.columns = columns;
  matrix.row_stride = rows > 1 ? strides[0] : 1;
  matrix.column_stride = columns > 1 ? strides[1] : 1;
  matrix.item_stride = 0;
}

/// Returns whether the result is written, and so finite. If it isn't, the result may have been prepared,
/// which can be done again while nothing is recorded.
[[gnu::always_inline]] inline bool try_plain_product(Execution& execution, const ArrayState& a,
                                                     const ArrayState& b, const GemmOptions& options) {
  const DType dtype = execution.dtype();
  // Unless it is told, g++ takes the code behind so many tests for cold, and optimises it for size.
  if (__builtin_expect(!has_small_kernels(execution, dtype) || records(execution.observation().mode) ||
                           a.layout.rank() != 2 || b.layout.rank() != 2 ||
                           !is_whole_number(options.alpha, 1) || !is_whole_number(options.beta, 0),
                       false))
    return false;
  const std::int64_t rows = a.layout.shape.begin()[0];
  const std::int64_t depth = a.layout.shape.begin()[1];
  const std::int64_t columns = b.layout.shape.begin()[1];
  if (__builtin_expect(depth != b.layout.shape.begin()[0] || !cpu::is_small_product(rows, columns, depth),
                       false))
    return false;
  const ArrayState& c = state_of(execution.prepare(dtype, {rows, columns}));
  const std::int64_t size = size_of(dtype);
  // The fields are set one by one, since g++ would first clear them with a string instruction.
  cpu::SmallProduct product;
  product.dtype = dtype;
  describe_plain(product.a, a, rows, depth, size);
  describe_plain(product.b, b, depth, columns, size);
  describe_plain(product.c, c, rows, columns, size);
  product.items = 1;
  product.alpha = 1;
  product.beta = 0;
  product.part = cpu::SmallPart::whole;
  product.overlaps = execution.observation().has_out && (may_overlap(a, c) || may_overlap(b, c));
  return cpu::try_small_product(product, 1);
}

}  // namespace opx::linalg
