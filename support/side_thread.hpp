#pragma once

#include <pthread.h>

#include <csignal>
#include <memory>
#include <thread>
#include <utility>

namespace opx {

/// A thread of opx's own, which takes none of the host's signals. Throws `std::system_error`.
template <class Work>
std::thread side_thread(Work work) {
  sigset_t all;
  sigset_t hosts;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &hosts);
  const auto put_back = [](const sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<const sigset_t, decltype(put_back)> restorer(&hosts);
  return std::thread(std::move(work));
}

}  // namespace opx
