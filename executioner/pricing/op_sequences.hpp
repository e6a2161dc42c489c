#pragma once

// The first time that a site makes a large call of some size class, that op and those after it are written
// down, so that a report can run them again. A loop is thus written down once.

#include <cstdint>
#include <vector>

#include "executioner/pricing/microbenchmark.hpp"

namespace opx::pricing {

/// Where an array lay. The pointer may dangle, and is only ever compared.
struct ArrayPlace {
  const void* buffer;
  std::int64_t offset;
  /// It is an op's result itself, and not a view of one or a later array at the same address.
  bool was_result;
};

struct Step {
  profiler::SiteKey site;
  profiler::CallKind kind;
  std::int64_t bytes;
  ReplayableCall call;
  /// These two have the inputs, and then the result.
  Samples arrays{};
  std::vector<ArrayPlace> places{};
};

inline bool is_same_call(const Step& one, const Step& other) {
  return one.site == other.site && one.kind == other.kind;
}

/// Ops that one thread ran in a row on the CPU.
using OpSequence = std::vector<Step>;

/// Returns whether the thread's next op is wanted too, however small it is.
bool add_to_sequence(const Observation& observation, const profiler::CallRecord& record);

std::vector<OpSequence> op_sequences();
void forget_sequences();
/// Counts the calls of `forget_sequences`, which a forked child makes too.
std::uint64_t sequence_epoch();

constexpr std::uint64_t hashed(std::uint64_t hash, std::uint64_t more) {
  const std::uint64_t product = (hash + more) * 0x9E3779B97F4A7C15U;
  return product ^ (product >> 32U);
}

inline std::uint64_t site_hash(const Call& call) {
  const std::uint64_t file = hashed(0, reinterpret_cast<std::uintptr_t>(call.site.file));
  return hashed(hashed(file, call.site.line), reinterpret_cast<std::uintptr_t>(call.op->name));
}

}  // namespace opx::pricing
