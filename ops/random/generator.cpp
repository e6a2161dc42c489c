#include "ops/random/generator.hpp"

#include <pthread.h>

#include <cstdlib>

#include "executioner/profiling/report_files.hpp"

namespace opx {

constinit detail::GeneratorState detail::GeneratorAccess::of_process;

namespace {

/// Runs one step of SplitMix64, a bijection that gives unrelated results for nearby values.
constexpr std::uint64_t split_mix(std::uint64_t value) {
  value += 0x9E3779B97F4A7C15;
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EB;
  return value ^ (value >> 31U);
}

/// Each fork takes the next number. The numbers start from the counter that the process's generator was last
/// reset to, so a run that resumes from a saved generator doesn't repeat its earlier children's draws.
constinit std::atomic<std::uint64_t> next_fork_number{split_mix(0)};
constinit thread_local std::uint64_t own_fork_number = 0;
constinit std::uint64_t launcher_rank = 0;

void seed_forked_child() {
  const std::uint64_t parent = split_mix(split_mix(Generator().seed()) ^ launcher_rank);
  set_seed(split_mix(parent ^ own_fork_number));
}

[[maybe_unused]] const int seeding_fork_handler = []() noexcept {
  launcher_rank = std::strtoull(expand_report_pattern("%r").c_str(), nullptr, 10);
  return pthread_atfork([] { own_fork_number = next_fork_number++; }, nullptr, seed_forked_child);
}();

}  // namespace

Generator::Generator(std::uint64_t seed, std::uint64_t counter)
    : state_(std::make_shared<detail::GeneratorState>(seed, counter)) {}

std::uint64_t Generator::seed() const { return detail::GeneratorAccess::state(*this).seed; }

std::uint64_t Generator::counter() const { return detail::GeneratorAccess::state(*this).counter; }

// A draw reads the counter before the seed, so it can't pair the new counter with the old seed and repeat.
void Generator::reset(std::uint64_t seed, std::uint64_t counter) const {
  detail::GeneratorState& state = detail::GeneratorAccess::state(*this);
  state.seed = seed;
  state.counter = counter;
  if (!state_) next_fork_number = split_mix(counter);
}

void set_seed(std::uint64_t seed) { Generator().reset(seed); }

}  // namespace opx
