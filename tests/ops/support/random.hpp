#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

#include "ops/support/call.hpp"

namespace opx::test {

/// SplitMix64 from a fixed seed. The standard distributions differ between libraries; these cases don't.
class Random {
 public:
  std::uint64_t bits();
  /// From 0, short of `limit`.
  std::int64_t below(std::int64_t limit);
  bool one_in(std::int64_t odds) { return below(odds) == 0; }
  double between(double low, double high);

  template <class Range>
  auto pick(const Range& choices) {
    return *std::next(std::begin(choices), below(std::ssize(choices)));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }

 private:
  std::uint64_t state_ = 0x6F7078;
};

enum class Data : std::uint8_t {
  /// Any bits, and the edge values.
  wild,
  /// From 0.5 to 8, so that no op meets the end of its domain or range. Integers: 1 to 100.
  positive,
  /// From -8 to 8. Integers: any but 0.
  mixed,
  /// A few small integers.
  ties,
  /// Mostly 1 and -1, so that a long product stays in range. Integers: odd, so that it stays off 0.
  factors,
};

Values random_values(Random& random, DType dtype, std::int64_t count, Data data);
/// Of rank 0 to 7, sometimes empty, and with no more than `budget` elements.
Shape random_shape(Random& random, std::int64_t budget);
/// Permuted, stepped, padded or reversed, but never overlapping itself.
Shape random_strides(Random& random, const Shape& shape);
/// Up to `terms` conditions, joined. Their values come from `values` where it has any.
Predicate random_predicate(Random& random, DType dtype, const Values& values, std::int64_t terms);

/// A call on these inputs, with a condition if the op needs one.
Call call_on(const Op& op, const std::vector<View>& inputs);
/// A call on new inputs of one layout, with finite data in which a dropped or repeated element shows.
Call plain_call(Random& random, const Op& op, DType dtype, const Shape& shape, const Shape& strides = {});
/// A call in which all is random: shapes, layouts, data, options, and how `out` overlaps the inputs.
Call random_call(Random& random, const Op& op, DType dtype, std::int64_t budget);

}  // namespace opx::test
