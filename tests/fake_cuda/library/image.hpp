#pragma once

// What the stand-in's NVRTC gives as a cubin or as PTX: this header, then a shared object for the host.

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>

namespace stand_in {

struct ImageHeader {
  static constexpr std::array<char, 16> expected_magic = {"opx stand-in"};

  std::array<char, 16> magic = expected_magic;
  /// cuModuleLoadData gets only a pointer.
  std::size_t bytes = 0;
  std::size_t checksum = 0;
  int architecture = 0;
  int is_ptx = 0;
};

inline std::size_t checksum_of(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

}  // namespace stand_in
