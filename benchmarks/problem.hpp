#pragma once

#include <cstdint>
#include <string>

#include <opx/array.hpp>

namespace bench {

enum class Op : std::uint8_t { add, exp, sum, var, sum_axis0, add_transposed, argmax_axis0 };

/// The op's name in a row's name, and in the requests that numpy_worker.py answers.
std::string to_string(Op op);

/// Seeded `f32` operands in C order, and a result that is already allocated.
struct Problem {
  Op op;
  opx::Array x;
  opx::Array y;
  opx::Array out;
  /// How far two right answers may differ, as a share of the largest element of one.
  float tolerance;
};

/// Ops that have an axis or a transpose get square matrices of `size` elements; the others get vectors.
Problem make_problem(Op op, std::int64_t size);

}  // namespace bench
