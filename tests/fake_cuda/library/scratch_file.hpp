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

namespace stand_in {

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

  [[nodiscard]] std::string read() const {
    std::ostringstream content;
    content << std::ifstream(path_, std::ios::binary).rdbuf();
    return content.str();
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "opx-stand-in-XXXXXX";
};

}  // namespace stand_in
