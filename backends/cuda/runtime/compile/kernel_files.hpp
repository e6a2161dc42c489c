#pragma once

// Compiled kernels are kept in files between runs. Whatever goes wrong with a file only costs a compile.

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace opx::cuda {

class KernelFiles {
 public:
  static constexpr std::size_t default_limit_bytes = std::size_t{256} << 20U;

  /// With an empty path, nothing is kept.
  explicit KernelFiles(std::filesystem::path folder, std::size_t limit_bytes = default_limit_bytes)
      : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

  /// Returns the folder under the first of `OPX_CACHE_DIR`, `XDG_CACHE_HOME` and `HOME` that is set.
  static std::filesystem::path usual_folder();

  /// `key` holds everything that the image depends on.
  [[nodiscard]] std::optional<std::string> read(std::string_view key) const;
  /// Past the limit, the oldest files are removed.
  void write(std::string_view key, std::string_view image) const;

  [[nodiscard]] std::size_t held_bytes() const;
  [[nodiscard]] std::size_t limit_bytes() const { return limit_bytes_; }

 private:
  [[nodiscard]] std::filesystem::path path_of(std::string_view key) const;

  std::filesystem::path folder_;
  std::size_t limit_bytes_;
};

}  // namespace opx::cuda
