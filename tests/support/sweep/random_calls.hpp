#pragma once

#include <cstdint>
#include <string>

#include "support/sweep/op_call.hpp"

namespace opx::test {

enum class Data : std::uint8_t {
  /// Random bit patterns, mixed with the edge values.
  wild,
  /// Floats from 0.5 to 8, which are safe in every op's domain and range, or integers from 1 to 100.
  positive,
  /// Floats from -8 to 8, or any nonzero integers.
  mixed,
  /// A few small integers.
  ties,
  /// Floats that are mostly 1 or -1, or odd integers, so that a long product neither overflows nor reaches 0.
  factors,
};

Values random_values(Random& source, DType dtype, std::int64_t count, Data data);
/// Draws a dtype that the op takes, and often f32.
DType random_dtype(Random& random, const std::string& op);
/// The shape has a rank from 0 to 7, is sometimes empty, and has no more than `budget` elements.
Shape random_shape(Random& random, std::int64_t budget);
/// Joins up to `terms` conditions. Their values come from `values` where it has any.
Predicate random_predicate(Random& random, DType dtype, const Values& values, std::int64_t terms);

/// Builds a call on new inputs of one layout, with finite data in which a dropped or repeated element shows.
Call plain_call(Random& random, const std::string& op, DType dtype, const Shape& shape,
                const Shape& strides = {});
/// Draws a number of elements from 4 to about `most`, and mostly a small one.
std::int64_t random_budget(Random& random, std::int64_t most);
/// Builds a call with random shapes, layouts, data and options, whose `out` may overlap the inputs.
Call random_call(Random& random, const std::string& op, DType dtype, std::int64_t budget);

}  // namespace opx::test
