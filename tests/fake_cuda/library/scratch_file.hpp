#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "settings.hpp"

namespace fake_cuda {

inline std::string content_of(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

/// A temporary file, for the compiler and the dynamic loader.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view content = "") {
    const int file = mkostemp(path_.data(), O_CLOEXEC);
    if (file < 0 || write(file, content.data(), content.size()) != std::ssize(content)) {
      complain("can't write " + path_);
      std::abort();
    }
    close(file);
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { std::remove(path_.c_str()); }

  [[nodiscard]] const std::string& path() const { return path_; }

  [[nodiscard]] std::string read() const { return content_of(path_); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "opx-fake-cuda-XXXXXX";
};

}  // namespace fake_cuda
