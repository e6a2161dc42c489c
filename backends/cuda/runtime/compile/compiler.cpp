#include "backends/cuda/runtime/compile/compiler.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "support/process/float_mode.hpp"
#include "support/process/lifetime.hpp"

namespace opx::cuda {
namespace {

/// NVRTC registers its own destructors during its first compile, and crashes if it is running while or after
/// they do. So a later exit handler waits for the compiles that have begun, and bars any more.
struct Shutdown {
  std::shared_mutex compiling;
  std::once_flag registered;
  bool begun = false;
  pid_t process = getpid();

  static void begin() {
    auto& shutdown = process_wide<Shutdown>();
    if (shutdown.process != getpid()) return;  // A forked child lacks the threads that hold the lock.
    const std::lock_guard lock(shutdown.compiling);
    shutdown.begun = true;
  }
};

}  // namespace

template <>
void throw_failure(const char* entry_point, nvrtcResult status) {
  throw DeviceFault(fmt::format("NVRTC failed ({} gave error {}).", entry_point, static_cast<int>(status)));
}

Compiler::Compiler(int architecture, const Nvrtc& nvrtc) : nvrtc_(nvrtc) {
  int major = 0;
  int minor = 0;
  nvrtc.version(&major, &minor);
  version_ = fmt::format("{}.{}", major, minor);

  int count = 0;
  nvrtc.architecture_count(&count);
  std::vector<int> known(count);
  nvrtc.architectures(known.data());
  int nearest = 0;
  for (const int candidate : known) {
    if (candidate <= architecture) nearest = std::max(nearest, candidate);
  }
  if (nearest == 0) {
    throw DeviceFault(fmt::format("the device is sm_{}, which is too old for NVRTC {}. Use a newer card.",
                                  architecture, version_));
  }
  gives_ptx_ = nearest != architecture;
  // A fused multiply-add happens only where the source asks for one. Subnormals are kept by default.
  options_ = {fmt::format("--gpu-architecture={}_{}", gives_ptx_ ? "compute" : "sm", nearest), "--std=c++20",
              "--fmad=false", "-default-device"};
}

std::string Compiler::compile(const std::string& source, std::vector<const char*> more_options) const {
  const DefaultFloatMode float_mode;  // NVRTC 13.0 crashes under another rounding mode.
  auto& shutdown = process_wide<Shutdown>();
  const std::shared_lock lock(shutdown.compiling);
  if (shutdown.begun) {
    throw DeviceFault(
        "the process is ending, so the op's kernel can't be compiled. Finish GPU work before main returns.");
  }
  nvrtcProgram program = nullptr;
  nvrtc_.create_program(&program, source.c_str(), "opx_kernel.cu", 0, nullptr, nullptr);
  const std::unique_ptr<nvrtcProgram, decltype(nvrtc_.destroy_program.unchecked)> owner(
      &program, nvrtc_.destroy_program.unchecked);
  const auto fetch = [&](const auto& get_size, const auto& get) {
    std::size_t size = 0;
    get_size(program, &size);
    std::string text(size, '\0');
    get(program, text.data());
    return text;
  };

  std::vector<const char*> options = std::move(more_options);
  for (const std::string& option : options_) options.push_back(option.c_str());
  const nvrtcResult status =
      nvrtc_.compile.unchecked(program, static_cast<int>(options.size()), options.data());
  std::call_once(shutdown.registered, [] { static_cast<void>(std::atexit(Shutdown::begin)); });
  if (status != NVRTC_SUCCESS) {
    throw DeviceFault(
        fmt::format("NVRTC {} couldn't compile a kernel. Check that libnvrtc-builtins is on the loader's "
                    "path too. It says:\n{}",
                    version_, fetch(nvrtc_.log_size, nvrtc_.log).c_str()));
  }
  return gives_ptx_ ? fetch(nvrtc_.ptx_size, nvrtc_.ptx) : fetch(nvrtc_.cubin_size, nvrtc_.cubin);
}

}  // namespace opx::cuda
