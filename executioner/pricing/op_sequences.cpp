#include "executioner/pricing/op_sequences.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <mutex>

#include "support/process/lifetime.hpp"

namespace opx::pricing {
namespace {

constexpr std::size_t most_sequence_steps = 2048;
/// A sequence ends after this many ops that have nothing new.
constexpr int trailing_steps = 12;

struct Sequences {
  std::mutex mutex;
  std::vector<OpSequence> all;
  std::size_t steps = 0;
};

std::atomic<std::uint64_t> forgettings{0};
/// A bit for each hash of a site and a size class. A collision only shortens a sequence.
std::array<std::atomic<std::uint64_t>, 512> seen_kinds;

/// The sequence that the thread is adding to.
struct OpenSequence {
  std::uint64_t epoch = 0;
  std::size_t index = 0;
  int steps_left = 0;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local OpenSequence open_sequence;

bool is_first_of_its_kind(const Call& call, const profiler::CallRecord& record) {
  const std::uint64_t hash = hashed(site_hash(call), record.size_class * 256U + record.penalties.bits());
  std::atomic<std::uint64_t>& word = seen_kinds[hash / 64 % seen_kinds.size()];
  const std::uint64_t bit = std::uint64_t{1} << (hash % 64);
  return (word.load(std::memory_order_relaxed) & bit) == 0 && (word.fetch_or(bit) & bit) == 0;
}

Step step_of(const Observation& observation, const profiler::CallRecord& record) {
  const Call& call = observation.call;
  Step step{{call.site.file, call.site.line, call.op->name},
            record.kind(),
            record.bytes,
            ReplayableCall(observation)};
  for (const Array* const array :
       {call.inputs[0].array, call.inputs[1].array, call.inputs[2].array, observation.result}) {
    if (array == nullptr) continue;
    const ArrayState& state = state_of(*array);
    step.arrays.push_back({"", state.dtype, state.layout.shape, state.layout.strides});
    step.places.push_back(
        {state.buffer.get(), state.offset, state.was_result.load(std::memory_order_relaxed)});
  }
  return step;
}

const LockedAcrossFork<Sequences> sequences_fork_lock;
[[maybe_unused]] const int sequences_child_handler = pthread_atfork(nullptr, nullptr, forget_sequences);

}  // namespace

bool add_to_sequence(const Observation& observation, const profiler::CallRecord& record) {
  OpenSequence& open = open_sequence;
  if (observation.result == nullptr) return open.steps_left > 0;
  const bool is_new = record.size_class != 0 && is_first_of_its_kind(observation.call, record);
  if (!is_new && open.steps_left == 0) return false;
  Step step = step_of(observation, record);
  auto& sequences = process_wide<Sequences>();
  const std::lock_guard lock(sequences.mutex);
  const bool is_full = sequences.steps == most_sequence_steps;
  if (is_full || open.epoch != forgettings) open.steps_left = 0;
  if (open.steps_left == 0) {
    if (is_full || !is_new) return false;
    open = {forgettings, sequences.all.size()};
    sequences.all.emplace_back();
  }
  sequences.all[open.index].push_back(std::move(step));
  ++sequences.steps;
  open.steps_left = is_new ? trailing_steps : open.steps_left - 1;
  return open.steps_left > 0;
}

std::vector<OpSequence> op_sequences() {
  auto& sequences = process_wide<Sequences>();
  const std::lock_guard lock(sequences.mutex);
  return sequences.all;
}

void forget_sequences() {
  auto& sequences = process_wide<Sequences>();
  const std::lock_guard lock(sequences.mutex);
  sequences.all.clear();
  sequences.steps = 0;
  ++forgettings;
  for (std::atomic<std::uint64_t>& word : seen_kinds) word.store(0, std::memory_order_relaxed);
}

std::uint64_t sequence_epoch() { return forgettings.load(std::memory_order_relaxed); }

}  // namespace opx::pricing
