#pragma once

// The ops that sort, search and count are made of these steps. Their arrays must be resident.

#include <cstddef>
#include <cstdint>

#include "backends/plans/order.hpp"
#include "executioner/movement.hpp"

namespace opx {

/// Sorts x along an axis into `values` and `indices`, either of which may be a handle to nothing. They
/// overlap nothing, and keep as many elements of each line as they have room for.
void sort_lines(Execution& execution, const Array& x, std::size_t axis, const formulas::KeyRule& rule,
                const Array& values, const Array& indices);

struct SortedElements {
  Array values;
  /// The row-major position of each in x.
  Array positions{};
};

enum class WithPositions : std::uint8_t { no, yes };

/// Sorts all of x's elements into a new ascending vector.
SortedElements sorted_elements(Execution& execution, const Array& x, WithPositions with = WithPositions::no);

/// Looks for each of the values in an ascending vector. z has their shape, and may overlap either.
void search_into(Execution& execution, formulas::Search search, const Array& sorted, const Array& values,
                 const Array& z);

/// z gets the difference between each two neighbours of a vector that has one more element.
void write_differences(Execution& execution, const Array& bounds, const Array& z);

}  // namespace opx
