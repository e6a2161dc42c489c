#pragma once

#include <pthread.h>

#include <memory>
#include <optional>
#include <utility>

#include "program_state.hpp"

namespace opx::preload {

/// Gives each thread its own `T`, on the heap. A thread-local `T` would take its room from the stack of every
/// thread of every program.
template <class T>
class PerThread {
 public:
  /// Returns null if the process has used up its pthread keys.
  static T* get() { return own != nullptr ? own : make(); }

 private:
  [[gnu::noinline, gnu::cold]] static T* make() {
    const KeepProgramState kept;
    static const std::optional<pthread_key_t> at_thread_exit = []() -> std::optional<pthread_key_t> {
      pthread_key_t key{};
      if (pthread_key_create(&key, [](void* /*unused*/) { delete std::exchange(own, nullptr); }) != 0)
        return {};
      return key;
    }();
    if (!at_thread_exit) return nullptr;
    auto made = std::make_unique<T>();
    if (pthread_setspecific(*at_thread_exit, made.get()) == 0) own = made.release();
    return own;
  }

  static inline constinit thread_local T* own = nullptr;
};

}  // namespace opx::preload
