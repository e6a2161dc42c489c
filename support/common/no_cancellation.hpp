#pragma once

#include <pthread.h>

namespace opx {

/// Puts off a `pthread_cancel` of this thread for as long as it lives.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(saved_, nullptr); }

 private:
  int saved_ = 0;
};

}  // namespace opx
