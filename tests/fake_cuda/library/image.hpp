#pragma once

// The fake NVRTC's cubin or PTX is this header, followed by a shared object for the CPU.

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>

namespace fake_cuda {

struct ImageHeader {
  static constexpr std::array<char, 16> expected_magic = {"opx fake CUDA"};

  std::array<char, 16> magic = expected_magic;
  /// The size is stored because cuModuleLoadData gets only a pointer.
  std::size_t bytes = 0;
  std::size_t checksum = 0;
  int architecture = 0;
  int is_ptx = 0;
};

inline std::size_t checksum_of(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

}  // namespace fake_cuda
