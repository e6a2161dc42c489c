#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace opx::io {

/// A file or a pipe, read once from front to back. Failures are `std::system_error`.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// The next `count` bytes, or all that are left, which stay unread. Valid until the next call.
  std::string_view peek(std::size_t count);
  std::string_view peek_all() { return peek(std::string_view::npos); }

  /// How many of the next `count` bytes exist. It takes no memory for those that don't.
  std::size_t available(std::size_t count);

  /// Gives the number of bytes read, which is less than `count` only at the end of the file.
  std::size_t read(void* destination, std::size_t count);

  /// Passes over bytes that `peek` has shown.
  void skip(std::size_t count) { peeked_.erase(0, count); }

 private:
  struct Close {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  std::size_t fetch(void* destination, std::size_t count);

  std::unique_ptr<std::FILE, Close> file_;
  std::string peeked_;
  /// Unknown for a pipe.
  std::optional<std::size_t> unfetched_;
};

}  // namespace opx::io
