#include "numpy_worker.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace bench {
namespace {

// Repeats a send or a receive until all the bytes have moved.
template <class Byte, class Transfer>
void transfer_all(Byte* bytes, std::size_t count, const Transfer& transfer) {
  for (std::size_t done = 0; done < count;) {
    const ssize_t moved = transfer(bytes + done, count - done);
    if (moved <= 0) throw std::runtime_error("the NumPy worker has ended. It needs a python3 with NumPy.");
    done += static_cast<std::size_t>(moved);
  }
}

}  // namespace

NumpyWorker::NumpyWorker() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  socket_ = ends[0];

  // Some machines set these two for an old OpenBLAS, and they slow the one in NumPy's wheel.
  std::array<const char*, 9> command{"env",
                                     "-u",
                                     "OPENBLAS_CORETYPE",
                                     "-u",
                                     "OPENBLAS_L2_SIZE",
                                     "OPENBLAS_NUM_THREADS=1",
                                     "python3",
                                     OPX_NUMPY_WORKER,
                                     nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  const int error =
      posix_spawnp(&process_, command[0], &actions, nullptr, const_cast<char**>(command.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) {
    close(socket_);
    throw std::system_error(error, std::generic_category(), "starting the NumPy worker");
  }
}

NumpyWorker::~NumpyWorker() {
  close(socket_);  // The worker ends with its input.
  waitpid(process_, nullptr, 0);
}

std::string NumpyWorker::version() {
  send_line("version");
  return receive_line();
}

void NumpyWorker::load(const Problem& problem) {
  const opx::Dims& shape = problem.x.shape();
  send_line(fmt::format("load {} {}", to_string(problem.op), fmt::join(shape.begin(), shape.end(), " ")));
  for (const opx::Array& operand : {problem.x, problem.y}) {
    send(operand.data<float>(), operand.size() * sizeof(float));
  }
}

double NumpyWorker::time(std::int64_t calls) {
  send_line(fmt::format("time {}", calls));
  return std::stod(receive_line());
}

void NumpyWorker::fetch_result(const opx::Array& out) {
  send_line("result");
  if (out.dtype() == opx::DType::i64) {
    receive(out.data<std::int64_t>(), out.size() * sizeof(std::int64_t));
  } else {
    receive(out.data<float>(), out.size() * sizeof(float));
  }
}

void NumpyWorker::send(const void* bytes, std::size_t count) const {
  transfer_all(static_cast<const char*>(bytes), count, [this](const char* next, std::size_t left) {
    return ::send(socket_, next, left, MSG_NOSIGNAL);
  });
}

void NumpyWorker::receive(void* bytes, std::size_t count) const {
  transfer_all(static_cast<char*>(bytes), count,
               [this](char* next, std::size_t left) { return recv(socket_, next, left, 0); });
}

void NumpyWorker::send_line(const std::string& line) const { send((line + '\n').data(), line.size() + 1); }

std::string NumpyWorker::receive_line() const {
  std::string line;
  for (char letter = 0; receive(&letter, 1), letter != '\n';) line += letter;
  return line;
}

}  // namespace bench
