// The fake NVRTC compiles kernels for the CPU, with g++.

#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>

#include "contexts.hpp"
#include "image.hpp"
#include "kernel_command.hpp"
#include "scratch_file.hpp"

struct _nvrtcProgram {  // NOLINT(readability-identifier-naming): the type behind NVRTC's handle.
  std::string source;
  std::string log = {};
  std::string cubin = {};
  std::string ptx = {};
};

using namespace fake_cuda;

namespace {

/// These are the architectures of CUDA 13.0.
constexpr std::array architectures = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

bool drops_barriers() { return settings().mistake == Mistake::drop_syncthreads; }

/// Accepts a few of the real options, and no others.
bool read_option(std::string_view option, ImageHeader& header) {
  for (const char* harmless : {"--std=c++17", "--std=c++20", "--fmad=false", "-default-device"}) {
    if (option == harmless) return true;
  }
  for (const int architecture : architectures) {
    for (const bool is_ptx : {false, true}) {
      if (option != text("--gpu-architecture=", is_ptx ? "compute_" : "sm_", architecture)) continue;
      header.architecture = architecture;
      header.is_ptx = static_cast<int>(is_ptx);
      return true;
    }
  }
  return false;
}

/// All threads share a `__grid_constant__` parameter, so it becomes a reference.
void share_grid_constants(std::string& source) {
  constexpr std::string_view keyword = "__grid_constant__";
  for (auto at = source.find(keyword); at != std::string::npos; at = source.find(keyword, at + 1)) {
    const std::size_t end = source.find_first_of(",)", at);
    if (end != std::string::npos) source.insert(source.rfind(' ', end), "&");
  }
}

std::string exports_of(const std::string& source) {
  constexpr std::string_view keyword = "__global__";
  std::string exports = "\n";
  for (auto at = source.find(keyword); at != std::string::npos; at = source.find(keyword, at + 1)) {
    const char* rest = source.c_str() + at + keyword.size();
    std::array<char, 256> name{};
    unsigned max_threads = max_block_threads;
    if (std::sscanf(rest, " void __launch_bounds__(%u%*[0-9, )]%255[A-Za-z0-9_]", &max_threads,
                    name.data()) == 2 ||
        std::sscanf(rest, " void %255[A-Za-z0-9_]", name.data()) == 1) {
      exports += text("OPX_FAKE_CUDA_EXPORT(", name.data(), ", ", max_threads, ")\n");
    }
  }
  return exports;
}

/// Returns an empty string if the source doesn't compile.
std::string shared_object_of(std::string source, std::string& log) {
  const std::string common_source = content_of(common_source_file);
  const bool is_precompiled = source.starts_with(common_source);
  if (is_precompiled) source.erase(0, common_source.size());
  share_grid_constants(source);
  const ScratchFile input(source + exports_of(source));
  const ScratchFile output;
  const ScratchFile messages;
  // The shell has a PATH even if the program has none, and the compiler needs one to find the linker.
  const std::string command =
      text("export PATH; ", kernel_command, drops_barriers() ? " -DOPX_FAKE_CUDA_DROP_SYNCTHREADS" : "",
           " -include '", is_precompiled ? precompiled_file : prelude_file, "' -x c++ '", input.path(),
           "' -o '", output.path(), "' 2>'", messages.path(), "'");
  // Unlike system(), popen() leaves the program's signal handlers alone.
  if (FILE* shell = popen(command.c_str(), "re")) pclose(shell);
  log = messages.read();
  return output.read();
}

nvrtcResult give_size(const std::string& bytes, std::size_t* size) {
  *size = bytes.size();
  return NVRTC_SUCCESS;
}

nvrtcResult give(const std::string& bytes, char* target) {
  std::ranges::copy(bytes, target);
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' names aren't in our style.

/// The minor version is 999 and five digits that hash whatever changes the kernels, so that caches don't mix.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  log_call(__func__);
  *major = std::min(settings().driver / 1000, 13);
  *minor = 999'00000 + checksum_of(text(kernel_fingerprint, drops_barriers())) % 1'00000;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  log_call(__func__);
  *count = architectures.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* list) {
  log_call(__func__);
  std::ranges::copy(architectures, list);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int header_count, const char* const* /*headers*/,
                               const char* const* /*header_names*/) {
  log_call(__func__);
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  if (source == nullptr || header_count != 0) return NVRTC_ERROR_INVALID_INPUT;
  *program = new _nvrtcProgram{.source = source, .log = {'\0'}};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  log_call(__func__);
  if (program == nullptr || *program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char* const* options) {
  log_call(__func__);
  if (program == nullptr) return NVRTC_ERROR_INVALID_PROGRAM;
  ImageHeader header = {.architecture = architectures.front(), .is_ptx = 1};
  for (const char* option : std::span(options, option_count)) {
    if (read_option(option, header)) continue;
    program->log = text("unknown option ", option, '\0');
    return NVRTC_ERROR_INVALID_OPTION;
  }
  const std::string object = shared_object_of(program->source, program->log);
  program->log += '\0';
  if (object.empty()) return NVRTC_ERROR_COMPILATION;
  header.bytes = object.size();
  header.checksum = checksum_of(object);
  const std::string image = std::string(reinterpret_cast<const char*>(&header), sizeof header) + object;
  program->ptx = image + '\0';
  if (header.is_ptx == 0) program->cubin = image;
  return NVRTC_SUCCESS;
}

#define GETTERS(size_getter, getter, member)                                                    \
  nvrtcResult size_getter(nvrtcProgram program, std::size_t* size) {                            \
    log_call(__func__);                                                                         \
    return program == nullptr ? NVRTC_ERROR_INVALID_PROGRAM : give_size(program->member, size); \
  }                                                                                             \
  nvrtcResult getter(nvrtcProgram program, char* target) {                                      \
    log_call(__func__);                                                                         \
    return program == nullptr ? NVRTC_ERROR_INVALID_PROGRAM : give(program->member, target);    \
  }
GETTERS(nvrtcGetProgramLogSize, nvrtcGetProgramLog, log)
GETTERS(nvrtcGetCUBINSize, nvrtcGetCUBIN, cubin)
GETTERS(nvrtcGetPTXSize, nvrtcGetPTX, ptx)
#undef GETTERS

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
