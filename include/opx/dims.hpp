#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opx/export.hpp"

namespace opx {

/// Lets one braced list mix integer types, as in `{values.size(), 3}`.
struct Integer {
  template <std::integral T>
  constexpr Integer(T number) : value(static_cast<std::int64_t>(number)) {}

  std::int64_t value;
};

/// A shape, strides or an index. Up to six entries take no heap memory.
class Dims {
 public:
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  Dims() = default;
  [[gnu::always_inline]] Dims(std::initializer_list<Integer> values) {
    if (values.size() > inline_.size()) {
      for (const Integer entry : values) push_back(entry.value);
      return;
    }
    // A short list compiles to a few stores.
    std::size_t count = 0;
    for (const Integer entry : values) inline_[count++] = entry.value;
    inline_size_ = count;
  }
  Dims(const std::vector<std::int64_t>& values) {
    for (const std::int64_t entry : values) push_back(entry);
  }

  [[nodiscard]] std::size_t size() const { return is_inline() ? inline_size_ : spilled_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] iterator begin() { return is_inline() ? inline_.data() : spilled_.data(); }
  [[nodiscard]] const_iterator begin() const { return is_inline() ? inline_.data() : spilled_.data(); }
  [[nodiscard]] iterator end() { return begin() + size(); }
  [[nodiscard]] const_iterator end() const { return begin() + size(); }
  /// A negative position counts from the end, and one out of range is a `ShapeError`.
  std::int64_t& operator[](Integer position) { return begin()[place_of(position.value)]; }
  std::int64_t operator[](Integer position) const { return begin()[place_of(position.value)]; }

  void push_back(std::int64_t entry) {
    if (is_inline()) {
      if (inline_size_ < inline_.size()) {
        inline_[inline_size_++] = entry;
        return;
      }
      spilled_.assign(inline_.begin(), inline_.end());
    }
    spilled_.push_back(entry);
  }

  friend bool operator==(const Dims& left, const Dims& right) {
    if (!left.is_inline() || !right.is_inline()) return left.spilled_ == right.spilled_;
    if (left.inline_size_ != right.inline_size_) return false;
    for (std::size_t i = 0; i < left.inline_size_; ++i) {
      if (left.inline_[i] != right.inline_[i]) return false;
    }
    return true;
  }

 private:
  /// Unless it is told, a compiler expects the vector to have entries, and moves the usual code out of line.
  [[nodiscard, gnu::always_inline]] bool is_inline() const {
    return __builtin_expect(spilled_.empty(), true);
  }
  [[nodiscard]] std::size_t place_of(std::int64_t position) const {
    const std::size_t place = static_cast<std::size_t>(position) + (position < 0 ? size() : 0);
    if (place >= size()) refuse_position(position);
    return place;
  }
  [[noreturn]] OPX_API void refuse_position(std::int64_t position) const;

  std::array<std::int64_t, 6> inline_{};
  std::size_t inline_size_ = 0;
  /// All the entries, once there are more than fit inline.
  std::vector<std::int64_t> spilled_;
};

/// Returns text such as "[178, 13]".
OPX_API std::string to_string(const Dims& dims);
OPX_API std::ostream& operator<<(std::ostream& stream, const Dims& dims);

/// The axes that an op runs over. The default, `{}`, means all; an empty vector or `Dims` means none.
/// Negative axes count from the end. Order and repeats don't matter.
class Axes {
 public:
  Axes() = default;
  Axes(std::initializer_list<Integer> axes) : listed_(axes) {}
  Axes(const std::vector<std::int64_t>& axes) : listed_(axes) {}
  Axes(Dims axes) : listed_(std::move(axes)) {}

  /// Returns the axes as they were given, or nothing if they were left out.
  [[nodiscard]] const std::optional<Dims>& listed() const { return listed_; }

 private:
  std::optional<Dims> listed_;
};

}  // namespace opx
