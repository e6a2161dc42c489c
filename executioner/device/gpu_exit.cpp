#include "executioner/device/gpu_exit.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "array/buffer.hpp"
#include "backends/device_backend.hpp"
#include "executioner/device/queue.hpp"
#include "executioner/profiling/report_files.hpp"

namespace opx {
namespace {

/// The wait is bounded, since a static object's destructor may be joining the thread.
constexpr std::chrono::seconds time_for_exit{5};

std::atomic<bool> has_opened_gpu = false;

struct MainThreadWatch {
  MainThreadWatch() = default;
  MainThreadWatch(const MainThreadWatch&) = delete;
  MainThreadWatch& operator=(const MainThreadWatch&) = delete;
  ~MainThreadWatch() {
    // On another thread, this may only be that thread's end.
    if (gettid() != getpid() || !has_opened_gpu || cuda_backend->lost_to_fork()) return;
    record_all_queued();
    measure_before_teardown();
    cuda_backend->close_linalg();
  }
};

void watch_this_thread() { thread_local const MainThreadWatch watch; }

// The main thread loads the library, but may leave the GPU to others.
[[maybe_unused]] const bool watches_loading_thread = (watch_this_thread(), true);

}  // namespace

void watch_for_exit() {
  has_opened_gpu = true;
  watch_this_thread();
}

void wait_if_exiting() {
  if (exiting_thread == 0 || exiting_thread == gettid() || is_measuring) return;
  static const auto deadline = std::chrono::steady_clock::now() + time_for_exit;
  std::this_thread::sleep_until(deadline);
}

}  // namespace opx
