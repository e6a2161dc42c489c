#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/elements.hpp"

namespace opx::io {

/// A file's bytes, in pieces, so that an array's needn't be copied.
class Output {
 public:
  /// Each piece is a string or a dense array, as for `add`.
  template <class... Pieces>
  static Output of(Pieces&&... pieces) {
    Output output;
    (output.add(std::forward<Pieces>(pieces)), ...);
    return output;
  }

  void add(std::string bytes) {
    parts_.emplace_back(*texts_.emplace_back(std::make_unique<std::string>(std::move(bytes))));
  }
  /// Adds the memory of a dense CPU array, and keeps the array alive.
  void add(const Array& dense) { parts_.push_back(bytes_of(arrays_.emplace_back(dense))); }

  [[nodiscard]] const std::vector<std::string_view>& parts() const { return parts_; }

  [[nodiscard]] std::vector<std::byte> joined() const {
    std::size_t size = 0;
    for (const std::string_view part : parts_) size += part.size();
    std::vector<std::byte> bytes;
    bytes.reserve(size);
    for (const std::string_view part : parts_) {
      const auto* const first = reinterpret_cast<const std::byte*>(part.data());
      bytes.insert(bytes.end(), first, first + part.size());
    }
    return bytes;
  }

 private:
  std::vector<std::unique_ptr<std::string>> texts_;
  std::vector<Array> arrays_;
  std::vector<std::string_view> parts_;
};

}  // namespace opx::io
