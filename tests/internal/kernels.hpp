#pragma once

#include <functional>
#include <vector>

#include "backends/cuda/runtime/compile/kernel_id.hpp"

namespace opx::cuda {

using AddKernel = std::function<void(const KernelId&)>;

/// Define one at namespace scope, and the real NVRTC compiles each kernel that its function adds.
struct KernelList {
  using Lister = void (*)(const AddKernel& add);

  explicit KernelList(Lister list) { all().push_back(list); }

  static std::vector<Lister>& all() {
    static std::vector<Lister> listers;
    return listers;
  }
};

}  // namespace opx::cuda
