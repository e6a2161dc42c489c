#pragma once

/// @file
/// The generator that fixes what the ops of `opx/random.hpp` draw. That header defines the stream of numbers.

#include <cstdint>
#include <memory>

#include "opx/export.hpp"

namespace opx {

namespace detail {
struct GeneratorState;
struct GeneratorAccess;
}  // namespace detail

/// A shared handle to a 64-bit seed and a 64-bit counter, which together fix what a random op draws.
///
/// Each op adds 1 to the counter, whatever its size, unless it is refused. Copies of a handle share the
/// counter. Threads may share a generator: no two calls get the same count, but which call gets which depends
/// on timing.
///
/// To give each thread, process or MPI rank a stream that repeats, use a seed for each. Or give each a range
/// of counters, as with `Generator(seed, id << 40)` for a 64-bit `id`.
///
/// `execute` takes a generator as the attribute `"generator"`. For a single call, it also takes the
/// attributes `"seed"` and `"counter"`, of which the counter is 0 unless given.
class OPX_API Generator {
 public:
  /// Refers to the process's generator, which the ops use unless they are given another.
  ///
  /// It starts from seed 0, in every MPI rank too, so a program draws the same numbers on each run until it
  /// calls `set_seed`.
  ///
  /// In a forked child it gets a new seed. That is made from the parent's seed, the number of forks since
  /// that was set, and the MPI rank. So workers differ from each other and from their parent, and repeat from
  /// run to run. A fork changes neither the parent's draws nor a generator that was made with a seed.
  Generator() = default;
  /// Makes a new, independent generator. To go on from a saved one, pass its `seed()` and `counter()`.
  explicit Generator(std::uint64_t seed, std::uint64_t counter = 0);
  /// Makes another handle to the same generator. There is no move constructor, since a moved-from handle
  /// would refer to the process's generator.
  Generator(const Generator&) = default;
  /// Makes this handle refer to the other's generator.
  Generator& operator=(const Generator&) = default;
  ~Generator() = default;

  /// Returns the seed.
  [[nodiscard]] std::uint64_t seed() const;
  /// Returns the count that the next op will use.
  [[nodiscard]] std::uint64_t counter() const;
  /// Sets the seed and the counter, for every handle to this generator.
  void reset(std::uint64_t seed, std::uint64_t counter = 0) const;

 private:
  friend struct detail::GeneratorAccess;

  /// The state is null for the process's generator.
  std::shared_ptr<detail::GeneratorState> state_;
};

/// Gives the process's generator this seed, and sets its counter to 0.
OPX_API void set_seed(std::uint64_t seed);

}  // namespace opx
