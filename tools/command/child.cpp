#include "child.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <future>
#include <stdexcept>

namespace opx::command {
namespace {

std::atomic<pid_t> running_child = 0;
/// A signal that hasn't been passed on yet.
std::atomic<int> waiting_signal = 0;

// Under OMP_PROC_BIND, OpenMP pins this process to one core as it loads. The child must not inherit that.
cpu_set_t first_cores;
[[gnu::section(".preinit_array"), gnu::used]] void (*const note_first_cores)() = [] {
  sched_getaffinity(0, sizeof first_cores, &first_cores);
};

void pass_on_signal() {
  const int error = errno;
  if (const pid_t child = running_child; child != 0) {
    if (const int number = waiting_signal.exchange(0); number != 0) kill(child, number);
  }
  errno = error;
}

void on_signal(int number) {
  if (number == SIGINT || number == SIGQUIT) return;
  waiting_signal = number;
  pass_on_signal();
}

void catch_signals() {
  std::signal(SIGCHLD, SIG_DFL);
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) {
    // A signal that is ignored, as under nohup, stays ignored for the child.
    if (std::signal(number, on_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

Ending reap(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  running_child = 0;
  return WIFSIGNALED(status) ? Ending{128 + WTERMSIG(status), WTERMSIG(status)} : Ending{WEXITSTATUS(status)};
}

}  // namespace

pid_t start_child(Words program, const Variables& variables) {
  Words entries;
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  sched_setaffinity(0, sizeof first_cores, &first_cores);
  catch_signals();
  pid_t child = 0;
  const int error = posix_spawnp(&child, program[0].c_str(), nullptr, nullptr, pointers_to(program).data(),
                                 pointers_to(entries).data());
  if (error != 0)
    throw std::runtime_error(fmt::format("{} can't be started: {}.", program[0], std::strerror(error)));
  running_child = child;
  pass_on_signal();
  return child;
}

Ending wait_for_child(pid_t child, std::optional<std::chrono::duration<double>> period,
                      const std::function<void()>& tick) {
  if (!period) return reap(child);
  std::future<Ending> ending = std::async(std::launch::async, reap, child);
  while (ending.wait_for(*period) == std::future_status::timeout) tick();
  return ending.get();
}

}  // namespace opx::command
