#pragma once

#include <string>
#include <vector>

#include "backends/cuda/runtime/libraries/nvrtc.hpp"

namespace opx::cuda {

/// NVRTC, set up for one architecture.
class Compiler {
 public:
  /// `architecture` is 90 for sm_90. Throws `DeviceFault` if NVRTC can make no code for it.
  explicit Compiler(int architecture, const Nvrtc& nvrtc = loaded<Nvrtc>());

  /// Returns the image that the driver loads: machine code or, for a card newer than NVRTC, PTX.
  [[nodiscard]] std::string compile(const std::string& source,
                                    std::vector<const char*> more_options = {}) const;

  /// Returns NVRTC's version, such as "13.0".
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] const std::vector<std::string>& options() const { return options_; }

 private:
  const Nvrtc& nvrtc_;
  std::string version_;
  std::vector<std::string> options_;
  bool gives_ptx_;
};

}  // namespace opx::cuda
