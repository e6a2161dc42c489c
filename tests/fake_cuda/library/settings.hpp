#pragma once

// The stand-in's controls, read from the environment when it is loaded.
//
//   OPX_STAND_IN_DEVICES  how many devices; with 0, cuInit finds none
//   OPX_STAND_IN_MEMORY   each device's bytes
//   OPX_STAND_IN_DRIVER   the driver's version, as in 12000
//   OPX_STAND_IN_ARCH     the compute capability, as in 90
//   OPX_STAND_IN_EAGER    1: work runs when it is queued
//   OPX_STAND_IN_LOG      a file that gets a line for each call, the entry point's name first
//   OPX_STAND_IN_FAULT    a mistake to make on the caller's behalf: the name of a `Mistake`

#include <cstddef>
#include <sstream>
#include <string>

namespace stand_in {

enum class Mistake {
  none,
  drop_upload,
  drop_download,
  drop_syncthreads,
  /// A's is one too small: illegal if the matrix is dense, and legal but wrong if it is padded.
  wrong_leading_dimension,
  drop_stream_wait,
  kernel_fault,
};

struct Settings {
  int devices;
  std::size_t memory;
  int driver;
  int architecture;
  bool eager;
  Mistake mistake;
  /// A file descriptor, or -1.
  int log;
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
}

/// Writes a line to stderr.
void complain(const std::string& message);

}  // namespace stand_in
