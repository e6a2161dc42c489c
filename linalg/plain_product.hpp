#pragma once

// The commonest gemm or gemv has small operands and no factors. It needs no `BlasJob`, whose bookkeeping
// would take longer than its arithmetic.

#include <cstdint>
#include <variant>

#include "backends/cpu/linalg/thin_product.hpp"
#include "executioner/shadow/direct_call.hpp"
#include "linalg/small_calls.hpp"

namespace opx::linalg {

[[gnu::always_inline]] inline bool is_whole_number(const Scalar& number, std::int64_t value) {
  const auto* const whole = std::get_if<std::int64_t>(&detail::ScalarAccess::value(number));
  return whole != nullptr && *whole == value;
}

/// The array has that shape, or is a vector if `columns` is 1. Its element 0 is at `data`.
[[gnu::always_inline]] inline void describe_plain(cpu::SmallMatrix& matrix, const ArrayState& array,
                                                  std::byte* data, std::int64_t rows, std::int64_t columns) {
  const std::int64_t* const strides = array.layout.strides.begin();
  matrix.data = data;
  matrix.rows = rows;
  matrix.columns = columns;
  matrix.row_stride = rows > 1 ? strides[0] : 1;
  matrix.column_stride = columns > 1 ? strides[1] : 1;
  matrix.item_stride = 0;
}

/// The sizes of a product that the small kernels take.
struct PlainSizes {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
};

/// Returns whether the call is such a gemm, and then sets `sizes`.
[[gnu::always_inline]] inline bool is_plain_product(const ArrayState& a, const ArrayState& b,
                                                    const GemmOptions& options, PlainSizes& sizes) {
  // Unless it is told, g++ takes the code behind so many tests for cold, and optimises it for size.
  if (__builtin_expect(!has_small_kernels(a.dtype) || a.layout.rank() != 2 || b.layout.rank() != 2 ||
                           !is_whole_number(options.alpha, 1) || !is_whole_number(options.beta, 0),
                       false))
    return false;
  sizes = {a.layout.shape.begin()[0], a.layout.shape.begin()[1], b.layout.shape.begin()[1]};
  return __builtin_expect(sizes.depth == b.layout.shape.begin()[0] &&
                              cpu::is_small_product(sizes.rows, sizes.columns, sizes.depth),
                          true);
}

/// The product's matrices are described already. Returns whether its result is written, and so finite.
[[gnu::always_inline]] inline bool run_plain(cpu::SmallProduct& product, DType dtype, bool overlaps,
                                             bool is_small = true) {
  // The fields are set one by one, since g++ would first clear them with a string instruction.
  product.dtype = dtype;
  product.items = 1;
  product.alpha = 1;
  product.beta = 0;
  product.part = cpu::SmallPart::whole;
  product.overlaps = overlaps;
  return is_small ? cpu::try_small_product(product, 1) : cpu::try_thin_product(product, 1);
}

/// This is gemm's short path.
[[gnu::always_inline]] inline bool try_plain_product(ShortCall& call, const GemmOptions& options) {
  PlainSizes sizes;
  if (!is_plain_product(*call.x(), *call.y(), options, sizes)) [[unlikely]]
    return false;
  const ArrayState* const c = call.prepare_matrix(sizes.rows, sizes.columns);
  if (c == nullptr) [[unlikely]]
    return false;
  cpu::SmallProduct product;
  describe_plain(product.a, *call.x(), call.x()->plain_address, sizes.rows, sizes.depth);
  describe_plain(product.b, *call.y(), call.y()->plain_address, sizes.depth, sizes.columns);
  describe_plain(product.c, *c, c->plain_address, sizes.rows, sizes.columns);
  return run_plain(product, call.dtype(), false);
}

/// This serves the other calls that aren't recorded, as in a workspace. If it returns false, the result may
/// have been prepared, which can be done again.
[[gnu::always_inline]] inline bool try_plain_product(Execution& execution, const ArrayState& a,
                                                     const ArrayState& b, const GemmOptions& options) {
  PlainSizes sizes;
  if (!is_cpu(execution.device()) || records(execution.observation().mode) ||
      !is_plain_product(a, b, options, sizes))
    return false;
  const ArrayState& c = state_of(execution.prepare(a.dtype, {sizes.rows, sizes.columns}));
  cpu::SmallProduct product;
  describe_plain(product.a, a, a.address(), sizes.rows, sizes.depth);
  describe_plain(product.b, b, b.address(), sizes.depth, sizes.columns);
  describe_plain(product.c, c, c.address(), sizes.rows, sizes.columns);
  return run_plain(product, a.dtype,
                   execution.observation().has_out && (may_overlap(a, c) || may_overlap(b, c)));
}

/// This is gemv's short path.
[[gnu::always_inline]] inline bool try_plain_product(ShortCall& call, const GemvOptions& options) {
  const ArrayState& a = *call.x();
  const ArrayState& x = *call.y();
  if (__builtin_expect(!has_small_kernels(a.dtype) || a.layout.rank() != 2 || x.layout.rank() != 1 ||
                           !is_whole_number(options.alpha, 1) || !is_whole_number(options.beta, 0),
                       false))
    return false;
  cpu::SmallProduct product;
  describe_plain(product.a, a, a.plain_address, a.layout.shape.begin()[0], a.layout.shape.begin()[1]);
  if (options.trans) product.a = product.a.transposed();
  const std::int64_t rows = product.a.rows;
  const std::int64_t depth = product.a.columns;
  // A larger matrix may be worth several threads.
  constexpr std::int64_t most_elements = 32768;
  if (__builtin_expect(depth != x.layout.size || a.layout.size > most_elements, false)) return false;
  const ArrayState* const y = call.prepare(a.dtype, {rows}, rows);
  if (y == nullptr) [[unlikely]]
    return false;
  product.b = {x.plain_address, depth, 1, depth > 1 ? x.layout.strides.begin()[0] : 1, 1, 0};
  product.c = {y->plain_address, rows, 1, 1, 1, 0};
  return run_plain(product, a.dtype, false, cpu::is_small_product(rows, 1, depth));
}

}  // namespace opx::linalg
