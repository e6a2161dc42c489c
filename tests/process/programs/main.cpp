// The tests start this program under different environments. Each argument is a step to run. With "try-"
// before a step's name, the program goes on after a DeviceError.

#include <omp.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "steps.hpp"

namespace {

using opx::Array;
using opx_test::program_line;
using opx_test::set_watchdog;

float add_once() {
  const Array x = opx::array<float>({1, 2});
  return opx::add(x, x, {}, program_line(5)).at<float>({1});
}

void small_work() {
  add_once();
  opx::linalg::syrk(opx::ones({3, 2}, {.dtype = opx::DType::f64}), {}, program_line(6));
}

/// Runs ops that are large enough for both opx's threads and OpenBLAS's.
void large_work() {
  const Array square = opx::ones({300, 300}, {.dtype = opx::DType::f64});
  const std::vector<double> product = opx::linalg::gemm(square, square).to_vector<double>();
  const auto total = opx::sum(opx::ones({4000000}, {.dtype = opx::DType::f32})).item<std::int64_t>();
  std::cout << total << ' ' << std::count(product.begin(), product.end(), 300.0) << std::endl;
}

void work_across_a_fork() {
  large_work();
  const pid_t child = fork();
  set_watchdog();
  large_work();
  int status = 0;
  if (child != 0 && (waitpid(child, &status, 0) != child || status != 0)) std::cout << "the child failed\n";
}

void fork_amid_blas() {
  const opx::Array ones = opx::ones({400, 400}, {.dtype = opx::DType::f64});
  std::atomic<int> products{0};
  std::atomic<bool> stop{false};
  std::thread other([&] {
    for (; !stop; ++products) opx::linalg::gemm(ones, ones);
  });
  int right = 0;
  for (int i = 0; i < 5; ++i) {
    // The wait and the sleep put the fork inside the other thread's next call.
    for (const int seen = products; products == seen;) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::microseconds(700));
    const pid_t child = fork();
    if (child == 0) {
      set_watchdog();
      _exit(opx::linalg::gemm(ones, ones).at<int>({7, 7}) == 400 ? 0 : 1);
    }
    int status = 0;
    if (waitpid(child, &status, 0) == child && status == 0) ++right;
  }
  stop = true;
  other.join();
  std::cout << right << " children\n";
}

void work_beside_openmp() {
  const int from_environment = omp_get_max_threads();
  large_work();
  std::cout << "openmp " << from_environment << ' ' << omp_get_max_threads() << '\n';
  omp_set_num_threads(7);
  opx::set_threads(3);
  large_work();
  std::cout << "openmp " << omp_get_max_threads() << '\n';
}

struct LateWorker {
  bool armed = false;

  ~LateWorker() {
    if (!armed) return;
    small_work();
    std::cout << "late " << add_once() << std::endl;
  }
};

// This is made before opx's first use, so it is destroyed after opx's own statics.
LateWorker after_main;

void work_as_a_thread_ends() {
  std::thread([] {
    thread_local LateWorker after_thread;
    after_thread.armed = true;
    add_once();
  }).join();
}

void add_a_mask() {
  const Array mask = opx::array<float>({0, -std::numeric_limits<float>::infinity()});
  opx::add(opx::array<float>({1, 2}), mask, {}, program_line(30));
}

/// Works until a report has its op, in a parent and then in its child. Neither runs an exit handler.
void serve_until_reported() {
  const auto serve = [] {
    std::string file = std::getenv("OPX_REPORT");
    file.replace(file.find("%p"), 2, std::to_string(getpid()));
    std::string report;
    do {
      add_once();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      std::getline(std::ifstream(file), report, '\0');
    } while (report.find("\"add\"") == std::string::npos);
    std::cout << getpid() << std::endl;
  };
  serve();
  const pid_t child = fork();
  set_watchdog();
  int status = 0;
  if (child == 0) {
    serve();
  } else {
    waitpid(child, &status, 0);
  }
  _exit(status == 0 ? 0 : 1);
}

/// The first periodic report comes before the first BLAS call, and the next one times that.
void fork_amid_pricing() {
  add_once();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  opx::linalg::gemm(opx::ones({300, 600}).slice(1, {.step = 2}), opx::ones({300, 300}));
  for (int i = 0; i < 40; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    waitpid(child, nullptr, 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void outlive_by_an_idle_child() {
  add_once();
  opx::profiler::report().save(std::getenv("OPX_REPORT"));
  if (fork() == 0) return;
  wait(nullptr);
  _exit(0);
}

void print_os_threads() {
  std::cout << std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) << '\n';
}

void run_step(const std::string& name) {
  opx_test::Steps steps{{"work", small_work},
                        {"large", large_work},
                        {"fork", work_across_a_fork},
                        {"fork-amid-blas", fork_amid_blas},
                        {"openmp", work_beside_openmp},
                        {"static-destructor", [] { after_main.armed = true; }},
                        {"thread-destructor", work_as_a_thread_ends},
                        {"nan", opx_test::make_two_nans},
                        {"inf",
                         [] {
                           opx::divide(opx::array<float>({1, 2, 3}), 0, {}, program_line(20));
                         }},
                        {"mask", add_a_mask},
                        {"serve", serve_until_reported},
                        {"fork-amid-pricing", fork_amid_pricing},
                        {"idle-child", outlive_by_an_idle_child},
                        {"set-mode", [] { opx::set_mode(opx::Mode::all); }},
                        {"set-variable", [] { setenv("OPX_MODE", "nan_panic", 1); }},
                        {"mode", [] { std::cout << static_cast<int>(opx::mode()) << '\n'; }},
                        {"dtype", [] { std::cout << opx::zeros({1}).dtype() << '\n'; }},
                        {"device", [] { std::cout << opx::zeros({1}).device() << '\n'; }},
                        {"threads", [] { std::cout << opx::threads() << '\n'; }},
                        {"os-threads", print_os_threads},
                        {"pid", [] { std::cout << getpid() << '\n'; }},
                        {"done", [] { std::cout << "done\n"; }}};
  steps.merge(opx_test::gpu_steps());
  const bool goes_on = name.starts_with("try-");
  try {
    steps.at(goes_on ? name.substr(4) : name)();
  } catch (const opx::DeviceError& error) {
    if (!goes_on) throw;
    std::cout << "DeviceError: " << opx_test::on_one_line(error.what()) << '\n';
  }
  std::cout.flush();
}

}  // namespace

// A panic is left uncaught on purpose.
int main(int argc, char** argv) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  set_watchdog();
  try {
    for (int i = 1; i < argc; ++i) run_step(argv[i]);
  } catch (const opx::ConfigError& error) {
    std::cout << "ConfigError: " << error.what() << '\n';
    return 2;
  } catch (const opx::DeviceError& error) {
    std::cout << "DeviceError: " << opx_test::on_one_line(error.what()) << '\n';
    return 2;
  }
}
