// This program exits, forks or runs short of address space around OpenBLAS, as its first argument says.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include <opx/opx.hpp>

namespace {

using opx::Array;

/// Returns an element of the product of two n-by-n matrices of ones, which should be n.
double product_of_ones(std::int64_t n) {
  const Array ones = opx::ones({n, n}, {.dtype = opx::DType::f64});
  return opx::linalg::gemm(ones, ones).at<double>({n - 1, n - 1});
}

[[noreturn]] void exit_amid_ops() {
  static std::atomic<int> running{0};
  const std::array<void (*)(), 4> works{[] { product_of_ones(200); }, [] { product_of_ones(70); },
                                        [] { opx::linalg::potrf(opx::eye(200)); },
                                        [] { opx::sum(opx::exp(opx::ones({1 << 18}))); }};
  for (void (*const work)() : works) {
    std::thread([work] {
      work();
      for (++running;;) work();
    }).detach();
  }
  while (running < std::ssize(works)) usleep(100);
  std::cout << "done\n";
  std::exit(7);
}

std::atomic<bool> is_last_handler_running{false};
std::thread* pooled_thread = nullptr;

/// A handler that is registered this early runs after every library's destructors.
[[gnu::used, gnu::section(".preinit_array")]] void (*const register_last_handler)() = [] {
  on_exit(
      [](int /*status*/, void* /*unused*/) {
        is_last_handler_running = true;
        if (pooled_thread != nullptr) pooled_thread->join();
      },
      nullptr);
};

void leave_a_task_for_the_exit() {
  product_of_ones(200);
  pooled_thread = new std::thread([] {
    while (!is_last_handler_running) usleep(100);
    std::cout << product_of_ones(200) << '\n';
  });
}

/// Exits from within a gemm, which therefore never ends. The thread that takes the signal does little else.
[[noreturn]] void exit_from_a_handler() {
  const Array ones = opx::ones({600, 600}, {.dtype = opx::DType::f64});
  const Array out = opx::linalg::gemm(ones, ones);
  std::cout << "done\n";
  // NOLINTNEXTLINE(bugprone-signal-handler): real programs call exit from a handler.
  std::signal(SIGALRM, [](int /*signal*/) { std::exit(7); });
  ualarm(20000, 0);
  for (;;) opx::linalg::gemm(ones, ones, {.out = out});
}

/// Forks while other threads make the process's first BLAS calls.
void fork_amid_first_calls() {
  std::vector<std::jthread> others;
  others.reserve(2);
  for (int i = 0; i < 2; ++i) others.emplace_back([] { product_of_ones(120); });
  for (int i = 0; i < 4; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(product_of_ones(120) == 120 ? 0 : 1);
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0) std::cout << "a child failed\n";
  }
}

void multiply_on_threads(int count) {
  std::vector<std::string> answers(count);
  {
    std::vector<std::jthread> others;
    const auto multiply = [](std::string& answer) {
      try {
        answer = std::to_string(static_cast<int>(product_of_ones(200)));
      } catch (const opx::DeviceError& error) {
        answer = error.what();
      }
    };
    for (int i = 1; i < count; ++i) others.emplace_back(multiply, std::ref(answers[i]));
    multiply(answers[0]);
  }
  for (const std::string& answer : answers) std::cout << answer << '\n';
}

}  // namespace

int main(int /*argc*/, char** argv) {
  alarm(60);
  const std::string action = argv[1];
  if (action == "ulimit") {
    // OpenBLAS maps buffers as it loads, so the rest runs in a new program.
    const rlim_t bytes = std::stoul(argv[2]) * 1024;
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_AS, &limit);
    execv("/proc/self/exe", argv + 2);
  }
  if (action == "exit") exit_amid_ops();
  if (action == "exit-from-handler") exit_from_a_handler();
  if (action == "joined-at-exit") leave_a_task_for_the_exit();
  if (action == "fork") fork_amid_first_calls();
  if (action == "gemm") multiply_on_threads(std::stoi(argv[2]));
  if (action == "info") std::cout << opx::info();
}
