#pragma once

#include <atomic>
#include <cstdint>

#include "opx/generator.hpp"

namespace opx {

struct detail::GeneratorState {
  GeneratorState() = default;
  GeneratorState(std::uint64_t key, std::uint64_t count) : seed(key), counter(count) {}

  std::atomic<std::uint64_t> seed{0};
  std::atomic<std::uint64_t> counter{0};
};

struct detail::GeneratorAccess {
  static GeneratorState& state(const Generator& generator) {
    return generator.state_ ? *generator.state_ : of_process;
  }

  static constinit GeneratorState of_process;
};

}  // namespace opx
