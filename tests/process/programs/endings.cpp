// This program ends in every possible way, or runs short of stack or memory. Each argument is a step to run.

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>
#include <utility>
#include <vector>

#include "steps.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void* __libc_malloc(std::size_t size);
extern "C" void cblas_dscal(int n, double alpha, double* x, int step);
// NOLINTEND(readability-identifier-naming)

namespace {

using opx_test::program_line;

/// Allocations fail once this has counted down to 0. It is negative for no limit.
std::atomic<long> allocations_left = -1;
/// The thread's next allocation calls this, holding a lock that all allocations need, as malloc's own may be.
thread_local void (*inside_malloc)() = nullptr;
std::atomic<int> malloc_is_locked = 0;

void unlock_malloc() {
  malloc_is_locked = 0;
  malloc_is_locked.notify_all();
}

}  // namespace

// A sanitizer has its own malloc.
#ifndef OPX_SANITIZED
extern "C" void* malloc(std::size_t size) noexcept {
  malloc_is_locked.wait(1);
  if (const auto act = std::exchange(inside_malloc, nullptr)) {
    malloc_is_locked = 1;
    act();
    unlock_malloc();
  }
  if (allocations_left == 0) return nullptr;
  if (allocations_left > 0) --allocations_left;
  return __libc_malloc(size);
}
#endif

namespace {

void say(std::string_view line) { [[maybe_unused]] const auto written = write(1, line.data(), line.size()); }

void add_once() { opx::add(opx::array<float>({1, 2}), 1, {}, program_line(5)); }

long number_from(const char* variable) { return std::atol(std::getenv(variable)); }

void for_ever() {
  for (;;) pause();
}

void allocate_once() { const std::vector<char> block(1000); }

void describe_handlers() {
  for (const int number : {SIGINT, SIGTERM, SIGABRT, SIGHUP, SIGPIPE}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    say(action.sa_handler == SIG_DFL ? "default " : "other ");
  }
  say(std::get_terminate() == __gnu_cxx::__verbose_terminate_handler ? "default\n" : "other\n");
}

void handle_once_with_info() {
  struct sigaction action {};
  action.sa_sigaction = [](int /*number*/, siginfo_t* info, void* /*context*/) {
    say(info->si_pid == getpid() ? "handled\n" : "wrong sender\n");
  };
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  sigaction(SIGTERM, &action, nullptr);
}

/// Installs a handler like PyTorch's, which notes the signal, calls the earlier handler, and goes on.
void handle_and_call_earlier() {
  static struct sigaction earlier;
  struct sigaction action {};
  action.sa_sigaction = [](int number, siginfo_t* info, void* context) {
    say("handled\n");
    earlier.sa_sigaction(number, info, context);
  };
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTERM, &action, &earlier);
}

void fork_two_workers() {
  for (int calls = 2; calls <= 3; ++calls) {
    const pid_t child = fork();
    if (child == 0) {
      opx_test::set_watchdog();
      for (int call = 0; call < calls; ++call) add_once();
      if (calls == 3) raise(SIGTERM);
      std::exit(0);
    }
    waitpid(child, nullptr, 0);
    std::cout << child << std::endl;
  }
}

/// Forks children that each run `work`, while another thread is in it or about to be.
void fork_amid(void (*work)(), int children) {
  std::atomic<bool> stop = false;
  std::thread other([&] {
    while (!stop) work();
  });
  int ended = 0;
  for (int i = 0; i < children && ended == i; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      work();
      _exit(0);
    }
    int status = 1;
    waitpid(child, &status, 0);
    ended += status == 0 ? 1 : 0;
  }
  stop = true;
  other.join();
  std::cout << ended << " children" << std::endl;
}

void take_many_locks() {
  const opx::profiler::Region region("locks");
  opx::profiler::remove_listener(opx::profiler::add_listener([](const opx::profiler::OpEvent&) {}));
  const opx::ScopedOp op(
      {.name = "test.op" + std::to_string(getpid()), .kernel = [](const opx::HostCall&) {}});
  static_cast<void>(opx::codecs());
  opx::empty({100'000});
  add_once();
  try {
    opx_test::make_two_nans();
  } catch (const opx::Panic&) {
    // The panic was only needed for the locks that it takes.
  }
}

/// The other thread stops in the first allocation of opx's first use, which is inside a static's initialiser.
void fork_amid_first_use() {
  static std::atomic<int> stage = 0;
  std::thread other([] {
    inside_malloc = [] {
      unlock_malloc();
      for (stage = 1; stage == 1;) std::this_thread::yield();
    };
    opx::mode();
  });
  while (stage == 0) std::this_thread::yield();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    add_once();
    _exit(7);
  }
  stage = 2;
  other.join();
  int status = 0;
  waitpid(child, &status, 0);
  std::cout << "child " << WEXITSTATUS(status) << std::endl;
}

[[gnu::noinline]] void print_panic() {
  try {
    opx_test::make_two_nans();
  } catch (const opx::Panic& panic) {
    say(panic.what());
  } catch (const std::bad_alloc&) {
    say("bad_alloc");
  }
}

void panic_on_small_stack() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, number_from("STACK_KIB") << 10U);
  const auto work = [](void* /*unused*/) -> void* {
    print_panic();
    return nullptr;
  };
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, work, nullptr) != 0) std::abort();
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

/// Lets the address space grow by only `spare` KiB.
void limit_address_space(long spare) {
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit{static_cast<rlim_t>(pages * getpagesize() + (spare << 10U)), RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &limit);
}

void limit_allocations(long count) {
  opx::sum(opx::ones({4, 4}).transpose() + 1, {.axes = {0}});  // The report will price this site.
  allocations_left = count;
}

/// Goes on in a child for each of a series of limits, and prints the children's statuses.
void with_each_limit(void (*set_limit)(long)) {
  for (long limit = 0; limit < number_from("LAST_LIMIT"); limit += 1 + limit * number_from("PERCENT") / 100) {
    const pid_t child = fork();
    if (child == 0) {
      opx_test::set_watchdog();
      return set_limit(limit);
    }
    int status = 0;
    waitpid(child, &status, 0);
    say("status " + std::to_string(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)) + '\n');
  }
  _exit(0);
}

/// Prints how many bytes of the heap a thousand more cycles keep.
void print_growth() {
  const auto cycle = [](int number) {
    const std::string label = std::to_string(number);
    const opx::ScopedOp op(
        {.name = "test.fill", .options = {{"value", number}}, .kernel = [](const opx::HostCall& call) {
           *call.result().data<float>() = static_cast<float>(call.option<double>("value"));
         }});
    const opx::profiler::Region region("cycle");
    const opx::Workspace workspace(label);
    const opx::WorkspaceScope scope(workspace);
    const auto listener = opx::profiler::add_listener([](const opx::profiler::OpEvent&) {});
    if (opx::check(op({opx::ones({1})}), label).item<int>() != number) std::abort();
    opx::profiler::remove_listener(listener);
    if (number % 10 == 0) std::thread(add_once).join();
  };
  for (int number = 0; number < 100; ++number) cycle(number);
  const auto before = static_cast<long>(mallinfo2().uordblks);
  for (int number = 100; number < 1100; ++number) cycle(number);
  std::cout << static_cast<long>(mallinfo2().uordblks) - before << std::endl;
}

void scale_many_times() {
  double x = 1;
  for (int call = 0; call < 1000; ++call) cblas_dscal(1, 1, &x, 1);
}

const opx_test::Steps steps{
    {"add", add_once},
    {"nan", opx_test::make_two_nans},
    {"caught-nan", print_panic},
    {"blas", scale_many_times},
    {"quoted-relative",
     [] {
       opx::exp(opx::ones({1}), {}, {"endings_app.cpp", 1, "main"});
     }},
    {"quoted-elsewhere",
     [] {
       opx::exp(opx::ones({1}), {}, {std::getenv("SOURCE"), 1, "main"});
     }},
    {"chdir", [] { std::filesystem::current_path(std::getenv("FOLDER")); }},
    {"done", [] { say("done\n"); }},
    {"handlers", describe_handlers},
    {"set-mode", [] { opx::set_mode(opx::Mode::all); }},
    {"throw", [] { throw std::runtime_error("the program's own"); }},
    {"abort", std::abort},
    {"int", [] { kill(getpid(), SIGINT); }},
    {"term", [] { kill(getpid(), SIGTERM); }},
    {"hup", [] { kill(getpid(), SIGHUP); }},
    {"pipe", [] { raise(SIGPIPE); }},
    {"kill", [] { raise(SIGKILL); }},
    {"exit-3", [] { std::exit(3); }},
    {"quick-exit-3", [] { std::quick_exit(3); }},
    {"pthread-exit", [] { pthread_exit(nullptr); }},
    {"late-thread",
     [] {
       std::thread([main = pthread_self()] {
         pthread_join(main, nullptr);
         add_once();
         print_panic();
       }).detach();
     }},
    {"abort-beside-exit",
     [] {
       // The report can't be made until main is about to exit.
       static std::atomic<bool> is_aborting = false;
       std::thread([] {
         malloc_is_locked = 1;
         is_aborting = true;
         std::abort();
       }).detach();
       while (!is_aborting) std::this_thread::yield();
       usleep(200'000);
       unlock_malloc();
     }},
    {"for-ever", for_ever},
    {"term-in-malloc", [] { inside_malloc = [] { raise(SIGTERM); }, allocate_once(); }},
    {"ignore-term", [] { std::signal(SIGTERM, SIG_IGN); }},
    {"handle-term", [] { std::signal(SIGTERM, [](int) { say("handled\n"); }); }},
    {"handle-term-once", handle_once_with_info},
    {"handle-term-later", handle_and_call_earlier},
    {"handle-term-by-exit", [] { std::signal(SIGTERM, [](int) { std::exit(4); }); }},
    {"handle-term-by-_exit", [] { std::signal(SIGTERM, [](int) { _exit(4); }); }},
    {"handle-terminate", [] { std::set_terminate([] { _exit(5); }); }},
    {"fork-workers", fork_two_workers},
    {"fork-amid-locks", [] { fork_amid(take_many_locks, 20); }},
    {"fork-amid-first-use", fork_amid_first_use},
    {"small-stack", panic_on_small_stack},
    {"each-allocation-limit", [] { with_each_limit(limit_allocations); }},
    {"each-memory-limit", [] { with_each_limit(limit_address_space); }},
    {"growth", print_growth}};

}  // namespace

int main(int argc, char** argv) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) std::signal(number, SIG_DFL);
  opx_test::set_watchdog();
  // No step is looked up after memory has run out.
  std::vector<void (*)()> chosen;
  for (int i = 1; i < argc; ++i) chosen.push_back(steps.at(argv[i]));
  for (const auto step : chosen) step();
}
