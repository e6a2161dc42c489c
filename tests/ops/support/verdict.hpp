#pragma once

#include <gtest/gtest.h>

#include "ops/support/call.hpp"

namespace opx::test {

/// Runs the call, and holds all that it does against the reference: the error or the result, the memory
/// that it may not write, and under a panic mode the `Panic` or its absence. A failure describes the call.
testing::AssertionResult agrees(const Call& call);
testing::AssertionResult agrees_and_panics(const Call& call);
testing::AssertionResult agrees_without_panic(const Call& call);

/// Whether the array has this dtype and exactly these values, in row-major order. NaN equals NaN.
testing::AssertionResult holds(const Array& array, DType dtype, const Values& values);

}  // namespace opx::test
