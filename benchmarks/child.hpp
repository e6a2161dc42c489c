#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

namespace bench {

/// A process that answers each line of its input with a line, and ends with its input.
class Child {
 public:
  /// Forks, and calls `serve` with the standard input and output connected to this object.
  explicit Child(const std::function<void()>& serve);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void send(const std::string& line) const;
  [[nodiscard]] std::string receive() const;
  /// Lets the child run only until it has answered, since idle OpenMP and OpenBLAS threads spin on a core.
  [[nodiscard]] std::string ask(const std::string& line) const;

 private:
  pid_t process_;
  int socket_;
};

}  // namespace bench
