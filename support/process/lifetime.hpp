#pragma once

#include <pthread.h>

namespace opx {

/// The process's one `T`. It is never destroyed, since a program's static destructors may call ops.
template <class T>
T& process_wide() {
  static T* const instance = new T;
  return *instance;
}

/// Makes the process's `T` as the library loads, and holds its `mutex` across every fork, so that no child
/// inherits it locked. Fork handlers run last to first: those registered later may still end threads that
/// need it.
template <class T>
class LockedAcrossFork {
 public:
  LockedAcrossFork() noexcept {
    process_wide<T>();
    const auto unlock = [] { process_wide<T>().mutex.unlock(); };
    pthread_atfork([] { process_wide<T>().mutex.lock(); }, unlock, unlock);
  }
};

/// The calling thread's own `T`, made at first use and deleted when the thread ends. Unlike a `thread_local`
/// object, it can still be used by the destructors of the program's thread-local and static objects.
template <class T>
class PerThread {
 public:
  static T& get() { return instance != nullptr ? *instance : create(); }
  /// Null until this thread calls `get`.
  static T* existing() { return instance; }

 private:
  [[gnu::noinline]] static T& create() {
    static const pthread_key_t key = [] {
      pthread_key_t created{};
      pthread_key_create(&created, [](void* ended) {
        instance = nullptr;
        delete static_cast<T*>(ended);
      });
      return created;
    }();
    instance = new T;
    pthread_setspecific(key, instance);
    return *instance;
  }

  // This TLS model, which libgomp uses too, reaches the pointer with no function call.
  [[gnu::tls_model("initial-exec")]] static inline thread_local T* instance = nullptr;
};

}  // namespace opx
