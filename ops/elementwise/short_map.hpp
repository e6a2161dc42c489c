#pragma once

// This is the short path of a formula that has one or two inputs and no parameters.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backends/cpu/map/small_map.hpp"
#include "executioner/short_call.hpp"

namespace opx {

/// Whether `array`, which has at most two axes, broadcasts to a matrix of that shape.
inline bool broadcasts_to_matrix(const ArrayState& array, std::int64_t rows, std::int64_t columns) {
  const Dims& shape = array.layout.shape;
  const auto fits = [&](std::size_t from_end, std::int64_t extent) {
    return shape.size() < from_end || *(shape.end() - from_end) == extent || *(shape.end() - from_end) == 1;
  };
  return fits(1, columns) && fits(2, rows);
}

/// `data` is the address of the array's element 0, or else of a number.
inline cpu::SmallMapInput small_map_input(const ArrayState* array, const std::byte* data) {
  if (array == nullptr) return {data, {0, 0}};
  return {data, {broadcast_stride(array->layout, 0, 2), broadcast_stride(array->layout, 1, 2)}};
}

/// Converts a number, and returns false if it isn't finite or the dtype can't hold it.
[[gnu::noinline]] inline bool convert_if_finite(const Scalar& number, DType dtype, Constant& converted) {
  const std::optional<Constant> held = to_constant(number, dtype);
  if (held) converted = *held;
  return held && is_finite(number);
}

/// One operand must have the result's shape. Unless all are dense or have one element, that has rank 1 or 2.
template <std::size_t inputs>
[[gnu::always_inline]] inline bool try_short_map(ShortCall& short_call, const Call& call) {
  const Op& op = *call.op;
  const DType dtype = short_call.dtype();
  if (!DTypeSet{DType::f32, DType::f64}.has(dtype)) [[unlikely]] {
    if (dtypes::halves.has(dtype) || op.refuses != Refuses::nothing || op.of_integers) return false;
  }
  const ArrayState* const x = short_call.x();
  const ArrayState* const y = inputs > 1 ? short_call.y() : nullptr;
  const bool x_leads = y == nullptr || (x != nullptr && x->layout.size >= y->layout.size);
  const Layout& layout = (x_leads ? x : y)->layout;
  const ArrayState* const other = x_leads ? y : x;

  Constant number;
  bool other_repeats = true;
  bool is_line = layout.dense_c;
  if (other != nullptr) {
    other_repeats = other->layout.size != layout.size;
    if (other->layout.shape == layout.shape) [[likely]] {
      is_line = is_line && other->layout.dense_c;
    } else {
      if (other->layout.rank() > layout.rank()) return false;
      is_line = is_line && other->layout.size == 1;
    }
  } else if (inputs > 1) {
    const Scalar& given = x_leads ? *call.inputs[1].scalar : *call.inputs[0].scalar;
    if (!convert_if_finite(given, dtype, number)) [[unlikely]]
      return false;
  }

  const std::int64_t size = layout.size;
  std::int64_t rows = 1;
  std::int64_t columns = size;
  if (!is_line) [[unlikely]] {
    if (layout.rank() > 2) return false;
    if (layout.rank() == 2) {
      rows = layout.shape.begin()[0];
      columns = layout.shape.begin()[1];
    }
    if (other != nullptr && !broadcasts_to_matrix(*other, rows, columns)) return false;
  }
  short_call.allow_in_place();
  const ArrayState* const z = short_call.prepare(result_dtype(op.gives, dtype), layout.shape, size);
  if (z == nullptr) [[unlikely]]
    return false;

  const auto data_of = [&](const ArrayState* array) -> const std::byte* {
    return array != nullptr ? array->plain_address : number.bytes.data();
  };
  const std::byte* const x_data = data_of(x);
  const std::byte* const y_data = inputs > 1 ? data_of(y) : nullptr;
  if (!is_line) [[unlikely]] {
    return cpu::try_small_map({op.formula, dtype, short_call.watches(), small_map_input(x, x_data),
                               small_map_input(y, y_data), z->plain_address, rows, columns});
  }
  return cpu::try_small_line(op.formula, dtype,
                             {.x = x_data,
                              .y = y_data,
                              .z = z->plain_address,
                              .count = size,
                              .x_repeats = !x_leads && other_repeats,
                              .y_repeats = x_leads && other_repeats,
                              .watch = short_call.watches()});
}

}  // namespace opx
