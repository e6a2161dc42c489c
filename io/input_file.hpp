#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace opx::io {

/// A file, a pipe, memory or what is unpacked from those, read once from front to back. A file's failures are
/// `std::system_error`.
class InputFile {
 public:
  /// Writes up to `count` bytes, and returns how many, which is 0 only at the end.
  using Fetch = std::function<std::size_t(char* destination, std::size_t count)>;

  explicit InputFile(const std::filesystem::path& path);
  InputFile(Fetch fetch, std::optional<std::size_t> size) : fetch_(std::move(fetch)), unfetched_(size) {}
  /// The bytes must outlive the `InputFile`.
  static InputFile of_bytes(std::string_view bytes) { return {bytes, InMemory()}; }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() = default;

  /// Returns up to `count` bytes without consuming them. The view lasts until any call other than `skip`.
  std::string_view peek(std::size_t count);
  std::string_view peek_all() { return peek(std::string_view::npos); }

  /// Returns how many of the next `count` bytes exist, and allocates nothing for those that don't.
  std::size_t available(std::size_t count);
  /// Whether `available` answers without reading, as it doesn't for a stream.
  [[nodiscard]] bool knows_size() const { return unfetched_.has_value(); }

  /// Returns the number of bytes read, which is less than `count` only at the end of the file.
  std::size_t read(void* destination, std::size_t count);

  /// Passes over bytes that `peek` has shown.
  void skip(std::size_t count) { peeked_.remove_prefix(count); }
  /// Passes over up to `count` bytes, and returns how many. Those of a regular file aren't read.
  std::size_t discard(std::size_t count);
  /// Passes over the rest, so that a checksum at its end is tested.
  void drain();

  /// The path is empty unless this is a regular file, which can be opened again.
  [[nodiscard]] const std::filesystem::path& regular_path() const { return regular_path_; }

 private:
  struct InMemory {};
  InputFile(std::string_view bytes, InMemory /*tag*/) : peeked_(bytes), unfetched_(0), has_ended_(true) {}

  std::size_t fetch(char* destination, std::size_t count);

  Fetch fetch_;
  /// Moves forward in a regular file. It is null for anything else.
  std::function<void(std::size_t count)> seek_;
  std::string store_;
  /// The bytes fetched but not yet consumed: the tail of `store_`, or of the caller's bytes.
  std::string_view peeked_;
  /// The number of bytes left to fetch, which is unknown for a stream.
  std::optional<std::size_t> unfetched_;
  bool has_ended_ = false;
  std::filesystem::path regular_path_;
};

}  // namespace opx::io
