#pragma once

#include <cstdint>
#include <memory>

#include "opx/export.hpp"

namespace opx {

namespace detail {
struct GeneratorState;
struct GeneratorAccess;
}  // namespace detail

/// A shared handle to a seed and a counter, which together fix what a random op draws. Each op that isn't
/// refused adds 1 to the counter. Copies of the handle share it, and threads may share a handle: no two calls
/// get the same count.
class OPX_API Generator {
 public:
  /// Refers to the process's generator, which starts from seed 0. A forked child gets a seed of its own.
  Generator() = default;
  /// Makes a new, independent generator.
  explicit Generator(std::uint64_t seed, std::uint64_t counter = 0);
  // There is no move, since a moved-from handle would refer to the process's generator.
  Generator(const Generator&) = default;
  Generator& operator=(const Generator&) = default;
  ~Generator() = default;

  [[nodiscard]] std::uint64_t seed() const;
  /// Returns the count that the next op will use.
  [[nodiscard]] std::uint64_t counter() const;
  void reset(std::uint64_t seed, std::uint64_t counter = 0) const;

 private:
  friend struct detail::GeneratorAccess;

  /// The state is null for the process's generator.
  std::shared_ptr<detail::GeneratorState> state_;
};

/// Resets the process's generator.
OPX_API void set_seed(std::uint64_t seed);

}  // namespace opx
