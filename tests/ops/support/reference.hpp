#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/support/call.hpp"

// What a call should give, worked out one element at a time on copies of its operands.

namespace opx::test {

struct Expectation {
  Answer answer;
  /// Whether a NaN, or an Inf, in this element would be the op's own and not inherited.
  bool nan_is_new = true;
  bool inf_is_new = true;
};

struct Reference {
  /// The name of the error that the call must throw; empty for none.
  std::string_view refusal{};
  /// In row-major order.
  std::vector<Expectation> elements{};
};

DType result_dtype(const Call& call);
Shape result_shape(const Call& call);
/// The product of the reduced extents.
std::int64_t reduced_count(const Call& call);

/// Whether a reduction of `input` may be asked for this dtype.
bool may_widen(const Op& op, DType input, DType result);

Reference reference_for(const Call& call);

bool satisfies(DType dtype, Real actual, const Answer& answer);

}  // namespace opx::test
