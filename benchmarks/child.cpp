#include "child.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <iostream>
#include <stdexcept>
#include <system_error>

namespace bench {
namespace {

[[noreturn]] void report_end() { throw std::runtime_error("a contender's process has ended"); }

}  // namespace

Child::Child(const std::function<void()>& serve) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  socket_ = ends[0];
  std::cout.flush();
  process_ = fork();
  if (process_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // A stopped process wouldn't see its input end.
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    serve();
    _exit(0);
  }
  close(ends[1]);
}

Child::~Child() {
  close(socket_);
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

void Child::send(const std::string& line) const {
  if (::send(socket_, (line + '\n').data(), line.size() + 1, MSG_NOSIGNAL) < 0) report_end();
}

std::string Child::receive() const {
  std::string line;
  for (char letter = 0;; line += letter) {
    if (recv(socket_, &letter, 1, 0) != 1) report_end();
    if (letter == '\n') return line;
  }
}

std::string Child::ask(const std::string& line) const {
  kill(process_, SIGCONT);
  send(line);
  std::string answer = receive();
  kill(process_, SIGSTOP);
  return answer;
}

}  // namespace bench
