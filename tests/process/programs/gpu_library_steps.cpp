// These steps call NVIDIA's libraries on a full device, at exit, and during a fork.

#include <sys/wait.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "steps.hpp"

namespace opx_test {
namespace {

using opx::Array;

/// Leaves 3 to 5 MB of the device free, beside a quarter of it that lies idle in the pool unless it is kept.
std::vector<Array> crowd_the_device(bool keeps_all) {
  const auto bytes = [](std::size_t count) { return opx::empty({count}, {.dtype = opx::DType::u8}); };
  opx::cuda::release_idle_memory();
  std::vector<Array> held{bytes(opx::cuda::memory_use().total / 4)};
  held.push_back(bytes(opx::cuda::memory_use().free - 5'000'000));
  if (!keeps_all) held.erase(held.begin());
  return held;
}

void run_on_a_crowded_device(bool keeps_all) {
  const Array two = opx::full({1, 1}, 2);
  const Array sixteen = opx::full({1, 1}, 16);
  const Array out = opx::full({1, 1}, 0);
  const std::function<Array()> ops[]{[&] { return two + sixteen; },
                                     [&] { return opx::linalg::gemm(two, sixteen, {.out = out}); },
                                     [&] { return opx::linalg::gemm(two, two, {.beta = 1, .out = out}); },
                                     [&] { return opx::linalg::trsm(two, out, {.out = out}); },
                                     [&] { return opx::linalg::potrf(out, {.out = out}); }};
  for (const auto& op : ops) {
    // The first call of a routine loads its kernels, and each failure has the next of three statuses.
    for (int call = 0; call < 4; ++call) {
      out.assign(sixteen);
      const std::vector<Array> held = crowd_the_device(keeps_all);
      try {
        std::cout << op().item<int>() << ' ';
      } catch (const opx::DeviceError& error) {
        std::cout << (std::string(error.what()).find("out of memory") != std::string::npos ? "full "
                                                                                           : error.what());
      }
    }
  }
}

/// The report will time this against other layouts.
void multiply_strided_matrices() {
  const Array x = opx::ones({4, 8}).slice(1, {.step = 2});
  opx::linalg::gemm(x.copy(), x.copy());  // A site whose one call seemed slow would not be timed.
  opx::linalg::gemm(x, x, {}, program_line(30));
}

void exit_from_another_thread() {
  std::thread([] { std::exit(0); }).join();
}

std::atomic<int> products_made = 0;

/// The thread catches nothing. The exit handler gives it time to call libraries that have shut down.
void multiply_in_a_detached_thread() {
  std::atexit([] { std::this_thread::sleep_for(std::chrono::milliseconds(100)); });
  std::thread([] {
    const Array x = opx::ones({2, 2});
    for (;; ++products_made) opx::linalg::gemm(x, x);
  }).detach();
  while (products_made < 2) std::this_thread::yield();
}

std::atomic<bool> is_in_driver = false;
std::atomic<bool> has_forked = false;

/// Forks while `work` is paused in the call that OPX_FAKE_CUDA_SIGNAL names, and runs `work` in the child
/// too.
void fork_inside_the_driver(const std::function<void()>& work) {
  std::signal(SIGUSR1, [](int /*signal*/) {
    is_in_driver = true;
    while (!has_forked) sched_yield();
  });
  std::thread worker(work);
  while (!is_in_driver) std::this_thread::yield();
  const pid_t child = fork();
  has_forked = true;
  if (child == 0) {
    alarm(20);
    try {
      work();
    } catch (const opx::DeviceError& error) {
      std::cout << on_one_line(error.what()) << std::endl;
    }
    _exit(0);
  }
  worker.join();
  int status = 0;
  waitpid(child, &status, 0);
  std::cout << "the child gave " << status << '\n';
}

void fork_during_a_download() {
  const Array x = opx::ones({4}, {.device = opx::Device::cuda()});
  fork_inside_the_driver([&] { static_cast<void>(x.at<int>({0})); });
}

void fork_as_the_driver_starts() {
  fork_inside_the_driver([] { static_cast<void>(opx::cuda::description()); });
}

}  // namespace

Steps gpu_library_steps() {
  return {{"crowded-device", [] { run_on_a_crowded_device(false); }},
          {"full-device", [] { run_on_a_crowded_device(true); }},
          {"strided-gemm", multiply_strided_matrices},
          {"strided-gemm-in-thread", [] { std::thread(multiply_strided_matrices).join(); }},
          {"exit-from-thread", exit_from_another_thread},
          {"gemm-in-detached-thread", multiply_in_a_detached_thread},
          {"fork-in-download", fork_during_a_download},
          {"fork-in-driver-start", fork_as_the_driver_starts}};
}

}  // namespace opx_test
