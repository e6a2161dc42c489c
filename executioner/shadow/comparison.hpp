#pragma once

#include <functional>
#include <span>

#include "executioner/shadow/op_kinds.hpp"
#include "executioner/shadow/site_cache.hpp"
#include "executioner/shadow/twins.hpp"

namespace opx::shadow {

/// What one pass over a result and its twin gives.
struct ResultTotals {
  ResultTotals& operator+=(const ResultTotals& more) {
    errors += more.errors;
    checksum += more.checksum;
    return *this;
  }

  cpu::ErrorSums errors;
  std::uint64_t checksum = 0;
};

/// A call that has given floats, both on the program's arrays and on their twins.
struct Comparison {
  OpKind kind;
  CallSite site;
  /// All the arrays that it has read.
  std::span<const Operand> operands;
  const Array& result;
  /// This is null if the result is a new array.
  const TwinWriter* writer;
  /// Runs the op in f64 on the program's own operands.
  std::function<Array()> run_on_actual;
  /// This is null unless they were found with the twin.
  const ResultTotals* totals = nullptr;
};

/// Tells the profiler how far the result is from `wide`, and why, and keeps `wide` as its twin.
void compare_and_keep(const Comparison& comparison, Array wide);

/// Returns the blame of the operand whose error matters most.
Blame leading_blame(std::span<const Operand> operands, Arithmetic arithmetic);

}  // namespace opx::shadow
