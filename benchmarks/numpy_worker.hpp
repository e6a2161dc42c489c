#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "problem.hpp"

namespace bench {

/// A Python process that runs numpy_worker.py. It holds one problem at a time, and times its own loops.
class NumpyWorker {
 public:
  /// Starts the `python3` on the PATH.
  NumpyWorker();
  NumpyWorker(const NumpyWorker&) = delete;
  NumpyWorker& operator=(const NumpyWorker&) = delete;
  ~NumpyWorker();

  std::string version();
  void load(const Problem& problem);
  /// The nanoseconds that so many calls took.
  double time(std::int64_t calls);
  void fetch_result(const opx::Array& out);

 private:
  void send(const void* bytes, std::size_t count) const;
  void receive(void* bytes, std::size_t count) const;
  void send_line(const std::string& line) const;
  [[nodiscard]] std::string receive_line() const;

  pid_t process_ = 0;
  int socket_ = -1;
};

}  // namespace bench
