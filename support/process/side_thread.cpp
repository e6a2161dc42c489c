#include "support/process/side_thread.hpp"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <system_error>

#include "support/common/no_cancellation.hpp"

namespace opx {
namespace {

thread_local std::atomic<clockid_t>* work_clock = nullptr;

void note_working_thread(pthread_t thread) {
  if (clockid_t clock{}; work_clock != nullptr && pthread_getcpuclockid(thread, &clock) == 0)
    *work_clock = clock;
}

pthread_t new_side_thread(void* (*work)(void*), void* argument) {
  constexpr std::size_t least_stack = std::size_t{8} << 20U;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  std::size_t usual_stack = 0;
  pthread_attr_getstacksize(&attributes, &usual_stack);
  pthread_attr_setstacksize(&attributes, std::max(usual_stack, least_stack));
  sigset_t all;
  sigset_t callers_mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers_mask);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, work, argument);
  pthread_sigmask(SIG_SETMASK, &callers_mask, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category());
  return thread;
}

}  // namespace

void start_side_thread(void (*work)()) {
  const auto call = [](void* function) -> void* {
    reinterpret_cast<void (*)()>(function)();
    return nullptr;
  };
  pthread_detach(new_side_thread(call, reinterpret_cast<void*>(work)));
}

void run_on_side_thread(const std::function<void()>& work) {
  struct Task {
    const std::function<void()>& work;
    std::exception_ptr failure;
  } task{work, nullptr};
  const auto call = [](void* argument) -> void* {
    Task& given = *static_cast<Task*>(argument);
    try {
      given.work();
    } catch (...) {
      given.failure = std::current_exception();
    }
    return nullptr;
  };
  const pthread_t thread = new_side_thread(call, &task);
  note_working_thread(thread);
  // The thread uses this stack, so a cancellation has to wait for it.
  const NoCancellation no_cancellation;
  pthread_join(thread, nullptr);
  note_working_thread(pthread_self());
  if (task.failure) std::rethrow_exception(task.failure);
}

void publish_work_clock(std::atomic<clockid_t>& clock) {
  work_clock = &clock;
  note_working_thread(pthread_self());
}

}  // namespace opx
