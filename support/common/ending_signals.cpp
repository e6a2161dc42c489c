#include "support/common/ending_signals.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

namespace opx {
namespace {

constinit SignalHooks signal_hooks{};
/// These are what each signal would have done without opx.
constinit std::array<struct sigaction, NSIG> programs_actions{};

void end_by(int number) {
  sigaction(number, &programs_actions[number], nullptr);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
}

void on_ending_signal(int number, siginfo_t* info, void* context) {
  const int error = errno;
  const struct sigaction& programs = programs_actions[number];
  struct sigaction own {};
  sigaction(number, nullptr, &own);
  // A handler that the program installed later may call this one, and then decides itself how to go on.
  const bool is_installed = own.sa_sigaction == on_ending_signal;
  // A signal's default action never ends a container's first process.
  if (programs.sa_handler == SIG_DFL && is_installed && getpid() != 1) {
    if (signal_hooks.before_ending(number)) end_by(number);
  } else {
    signal_hooks.before_handling(number);
  }
  errno = error;
  if (programs.sa_handler == SIG_DFL) return;
  // The earlier handler must find itself installed. libopx and the preload each have a copy of this one, and
  // either may be the earlier.
  if (is_installed) sigaction(number, &programs, nullptr);
  if ((programs.sa_flags & SA_SIGINFO) != 0) {
    programs.sa_sigaction(number, info, context);
  } else {
    programs.sa_handler(number);
  }
  struct sigaction left {};
  sigaction(number, nullptr, &left);
  if (is_installed && left.sa_handler == programs.sa_handler) sigaction(number, &own, nullptr);
}

}  // namespace

bool hook_ending_signals(SignalHooks hooks) {
  static constinit std::atomic<bool> is_done = false;
  if (is_done.exchange(true)) return false;
  signal_hooks = hooks;
  for (const int number : {SIGINT, SIGTERM, SIGABRT, SIGHUP, SIGPIPE}) {
    struct sigaction& programs = programs_actions[number];
    sigaction(number, nullptr, &programs);
    const bool is_default = programs.sa_handler == SIG_DFL;
    // A program that handles SIGHUP or SIGPIPE means to go on.
    if (programs.sa_handler == SIG_IGN || (!is_default && (number == SIGHUP || number == SIGPIPE))) continue;
    struct sigaction own = programs;
    own.sa_sigaction = on_ending_signal;
    own.sa_flags = SA_SIGINFO | (is_default ? SA_RESTART : programs.sa_flags);
    sigaction(number, &own, nullptr);
  }
  return true;
}

}  // namespace opx
