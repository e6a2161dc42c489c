#pragma once

// The fake CUDA reads its controls from the environment when it is loaded. settings.cpp has the defaults.
//
//   OPX_FAKE_CUDA_DEVICES  how many devices; with 0, cuInit finds none
//   OPX_FAKE_CUDA_MEMORY   each device's bytes
//   OPX_FAKE_CUDA_RESERVE  the bytes that must be free for a launch, a module or a library's call
//   OPX_FAKE_CUDA_DRIVER   the driver's version, as in 12000
//   OPX_FAKE_CUDA_ARCH     the compute capability, as in 90
//   OPX_FAKE_CUDA_EAGER    1: work runs when it is queued
//   OPX_FAKE_CUDA_LOG      a file that gets a line for each call, the entry point's name first
//   OPX_FAKE_CUDA_SIGNAL   an entry point that raises SIGUSR1 as it begins, so that a handler can hold it up
//   OPX_FAKE_CUDA_FAULT    a mistake to make on the caller's behalf: the name of a `Mistake`

#include <csignal>
#include <cstddef>
#include <sstream>
#include <string>
#include <string_view>

namespace fake_cuda {

enum class Mistake {
  none,
  drop_upload,
  drop_download,
  drop_syncthreads,
  /// A's leading dimension is one too small: illegal if A is dense, and legal but wrong if it is padded.
  wrong_leading_dimension,
  drop_stream_wait,
  kernel_fault,
  /// gesvd and syevd say that they didn't converge.
  no_convergence,
};

struct Settings {
  int devices;
  std::size_t memory;
  std::size_t reserve;
  int driver;
  int architecture;
  bool eager;
  Mistake mistake;
  /// A file descriptor, or -1.
  int log;
  std::string_view signalling_call;
};

const Settings& settings();

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

void append_to_log(const std::string& line);

template <class... Details>
void log_call(const char* entry_point, const Details&... details) {
  if (settings().log >= 0) append_to_log(text(entry_point, details..., '\n'));
  if (settings().signalling_call == entry_point) std::raise(SIGUSR1);
}

/// Writes a line to stderr.
void complain(const std::string& message);

}  // namespace fake_cuda
