#include <sys/wait.h>

#include <cstdlib>
#include <future>
#include <iostream>
#include <thread>
#include <vector>

#include "steps.hpp"

namespace opx_test {
namespace {

using opx::Array;

void print_six() {
  const Array x = opx::array<float>({1, 2});
  std::cout << opx::sum(x + x).item<int>() << std::endl;
}

void print_six_on_cpu() {
  const Array x = opx::ones({3}, {.device = opx::Device::cpu()});
  std::cout << opx::sum(x + x).item<int>() << std::endl;
}

void queue_a_hundred_rounds() {
  const Array x = opx::ones({8, 8});
  for (int i = 0; i < 100; ++i) opx::linalg::gemm(x + opx::sum(x, {.axes = {0}}), x);
}

void make_nans_in_a_thread_that_stays() {
  std::promise<void> queued;
  std::future<void> seen = queued.get_future();
  std::thread([queued = std::move(queued)]() mutable {
    make_two_nans();
    queued.set_value();
    for (;;) pause();
  }).detach();
  seen.wait();
}

void keep_a_thread_busy() {
  std::promise<void> started;
  std::future<void> seen = started.get_future();
  std::thread([started = std::move(started)]() mutable {
    const Array x = opx::ones({4});
    x + x;
    started.set_value();
    try {
      for (;;) x + x;
    } catch (const opx::DeviceError&) {
      for (;;) pause();  // The driver has shut down.
    }
  }).detach();
  seen.wait();
}

struct LateNans {
  bool armed = false;

  ~LateNans() {
    if (armed) make_two_nans();
  }
};

// These are made before opx's first use, so they are destroyed after opx's own statics.
LateNans after_main;
Array kept_past_main;

/// The child goes on with the later steps, and the parent does once the child has ended.
void fork_and_wait() {
  std::cout.flush();
  const pid_t child = fork();
  if (child == 0) return set_watchdog();
  int status = 0;
  waitpid(child, &status, 0);
  std::cout << "the child gave " << status << '\n';
}

void fill_the_device() {
  const std::size_t tenth = opx::cuda::memory_use().total / 10;
  std::vector<Array> held;
  try {
    for (;;) held.push_back(opx::empty({tenth}, {.dtype = opx::DType::u8}));
  } catch (const opx::DeviceError&) {
    std::cout << "full\n";
  }
  // No freed block fits this, so they all have to go back to the driver.
  const std::size_t half = held.size() * tenth / 2;
  held.clear();
  const Array large = opx::empty({half}, {.dtype = opx::DType::u8});
  large.slice(0, {.start = -1}).assign(7);
  std::cout << large.at<int>({-1}) << '\n';
}

void print_settings() {
  const bool delayed = opx::cuda::memory_model() == opx::cuda::MemoryModel::delayed;
  std::cout << (delayed ? "delayed" : "immediate") << (opx::cuda::waits_after_each_op() ? " sync" : "")
            << (opx::cuda::tf32() ? " tf32" : "") << '\n';
}

}  // namespace

Steps gpu_steps() {
  Steps steps{
      {"six", print_six},
      {"six-on-cpu", print_six_on_cpu},
      {"gemm",
       [] {
         std::cout << opx::linalg::gemm(opx::full({1, 1}, 2), opx::full({1, 1}, 4)).item<int>() << '\n';
       }},
      {"potrf",
       [] {
         std::cout << opx::linalg::potrf(opx::full({1, 1}, 16)).item<int>() << '\n';
       }},
      {"queue", queue_a_hundred_rounds},
      {"wait", [] { opx::synchronize(); }},
      {"exit", [] { std::exit(0); }},
      {"nan-in-ended-thread", [] { std::thread(make_two_nans).join(); }},
      {"nan-in-live-thread", make_nans_in_a_thread_that_stays},
      {"nan-after-main", [] { after_main.armed = true; }},
      {"busy-thread", keep_a_thread_busy},
      {"keep-array", [] { kept_past_main = opx::ones({4}) + 1; }},
      {"read-kept-array", [] { std::cout << kept_past_main.at<int>({0}) << '\n'; }},
      {"fork-and-wait", fork_and_wait},
      {"fill-device", fill_the_device},
      {"settings", print_settings},
      {"gpus", [] { std::cout << opx::cuda::device_count() << '\n'; }},
      {"problem", [] { std::cout << on_one_line(opx::cuda::problem().value_or("none")) << '\n'; }}};
  steps.merge(gpu_library_steps());
  return steps;
}

}  // namespace opx_test
