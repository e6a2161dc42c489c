#include "backends/cuda/runtime/libraries/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

namespace opx::cuda {

Library::Library(const char* title, std::initializer_list<const char*> files, const char* fix)
    : title_(title) {
  std::vector<std::string> reasons;
  for (const char* const file : files) {
    handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    file_ = file;
    if (handle_ != nullptr) return;
    reasons.emplace_back(dlerror());
  }
  throw DeviceFault(fmt::format("{} can't be loaded ({}). {}", title, fmt::join(reasons, "; "), fix));
}

void* Library::symbol(const char* name) const {
  if (void* const address = dlsym(handle_, name)) return address;
  throw DeviceFault(fmt::format("{} is too old or damaged: {} has no {}. Install CUDA 12's or later.", title_,
                                file_, name));
}

void throw_out_of_memory(const char* entry_point) {
  throw OutOfDeviceMemory(fmt::format("the GPU is out of memory for {}. ", entry_point),
                          "Free other arrays, or work in pieces.");
}

}  // namespace opx::cuda
