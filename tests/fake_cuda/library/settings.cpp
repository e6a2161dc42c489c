#include "settings.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>

namespace fake_cuda {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// A control that was quietly ignored would let a test pass for the wrong reason.
[[noreturn]] void reject(const char* name) {
  complain(text("can't use ", name, '=', variable(name)));
  std::abort();
}

template <class Number>
Number number(const char* name, Number value) {
  const std::string_view digits = variable(name);
  if (digits.empty()) return value;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc{} || end != digits.end()) reject(name);
  return value;
}

Mistake mistake(const char* name) {
  const std::map<std::string_view, Mistake> mistakes = {
      {"", Mistake::none},
      {"drop_upload", Mistake::drop_upload},
      {"drop_download", Mistake::drop_download},
      {"drop_syncthreads", Mistake::drop_syncthreads},
      {"wrong_leading_dimension", Mistake::wrong_leading_dimension},
      {"drop_stream_wait", Mistake::drop_stream_wait},
      {"kernel_fault", Mistake::kernel_fault},
      {"no_convergence", Mistake::no_convergence},
  };
  const auto found = mistakes.find(variable(name));
  if (found == mistakes.end()) reject(name);
  return found->second;
}

int log_file(const char* name) {
  if (variable(name).empty()) return -1;
  const int file = open(std::getenv(name), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) reject(name);
  return file;
}

const Settings at_load = {
    .devices = number("OPX_FAKE_CUDA_DEVICES", 2),
    .memory = number("OPX_FAKE_CUDA_MEMORY", std::size_t{8} << 30),
    .reserve = number("OPX_FAKE_CUDA_RESERVE", std::size_t{0}),
    .driver = number("OPX_FAKE_CUDA_DRIVER", 13000),
    .architecture = number("OPX_FAKE_CUDA_ARCH", 90),
    .eager = number("OPX_FAKE_CUDA_EAGER", 0) != 0,
    .mistake = mistake("OPX_FAKE_CUDA_FAULT"),
    .log = log_file("OPX_FAKE_CUDA_LOG"),
    .signalling_call = variable("OPX_FAKE_CUDA_SIGNAL"),
};

}  // namespace

const Settings& settings() { return at_load; }

void append_to_log(const std::string& line) {
  if (write(settings().log, line.data(), line.size()) < 0) complain("can't write the log");
}

void complain(const std::string& message) { std::fprintf(stderr, "fake CUDA: %s\n", message.c_str()); }

}  // namespace fake_cuda
