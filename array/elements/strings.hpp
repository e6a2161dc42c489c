#pragma once

// The elements of a text array are `std::string_view`s of text that the buffer owns, so views need no code of
// their own. Such arrays are read-only, always on the CPU, and never in a workspace.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "opx/array.hpp"

namespace opx {

/// The advice in an error about text where numbers are needed.
inline constexpr std::string_view text_abilities =
    "Text can be viewed, copied, joined, given to take or unique, compared with text, printed and saved, and "
    "read as std::string; it takes no arithmetic or cast.";

bool is_utf8(std::string_view text);

inline bool is_text(const Array* array) {
  return array != nullptr && array->has_value() && array->dtype() == DType::utf8;
}

class TextBuilder {
 public:
  /// The element must be valid UTF-8.
  void add(std::string_view element) {
    text_ += element;
    ends_.push_back(text_.size());
  }
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  /// Returns an array that the elements fill in the given order.
  [[nodiscard]] Array finish(const Dims& shape, Order order = Order::c) &&;

 private:
  std::string text_;
  std::vector<std::size_t> ends_;
};

/// Returns the elements in row-major order. The views last as long as the array.
std::vector<std::string_view> strings_of(const Array& text);

Array copy_of_text(const Array& text, Order order);

}  // namespace opx
