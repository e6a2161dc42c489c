#pragma once

/// @file
/// The lists of integers that describe arrays: shapes, strides, indices and sets of axes.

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

/// An integer of any C++ type. It lets one braced list mix types, as in `{values.size(), 3}`.
struct Integer {
  /// Converts the number to `std::int64_t`.
  template <std::integral T>
  constexpr Integer(T number) : value(static_cast<std::int64_t>(number)) {}

  /// The number.
  std::int64_t value;
};

/// A small vector of `std::int64_t` that holds a shape, strides or an index. Up to six entries take no heap
/// memory.
class Dims {
 public:
  /// The container types that the standard algorithms look for.
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  /// Makes an empty list, which is the shape of an array of rank 0.
  Dims() = default;
  /// Copies a braced list, such as `{2, 3}`.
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
  /// Copies a vector.
  Dims(const std::vector<std::int64_t>& values) {
    for (const std::int64_t entry : values) push_back(entry);
  }

  /// Returns the number of entries.
  [[nodiscard]] std::size_t size() const { return is_inline() ? inline_size_ : spilled_.size(); }
  /// Returns whether there are no entries.
  [[nodiscard]] bool empty() const { return size() == 0; }
  /// Returns a pointer to the first entry.
  [[nodiscard]] iterator begin() { return is_inline() ? inline_.data() : spilled_.data(); }
  /// Returns a pointer to the first entry.
  [[nodiscard]] const_iterator begin() const { return is_inline() ? inline_.data() : spilled_.data(); }
  /// Returns a pointer past the last entry.
  [[nodiscard]] iterator end() { return begin() + size(); }
  /// Returns a pointer past the last entry.
  [[nodiscard]] const_iterator end() const { return begin() + size(); }
  /// Returns an entry. A negative position counts from the end, and one out of range is a `ShapeError`.
  std::int64_t& operator[](Integer position) { return begin()[place_of(position.value)]; }
  /// Returns an entry's value, by the same rules.
  std::int64_t operator[](Integer position) const { return begin()[place_of(position.value)]; }

  /// Appends an entry.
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

  /// Returns whether two lists have the same entries in the same order.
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

/// Returns the entries as text, such as "[178, 13]".
OPX_API std::string to_string(const Dims& dims);
/// Prints the entries as `to_string` gives them.
OPX_API std::ostream& operator<<(std::ostream& stream, const Dims& dims);

/// The axes that an op runs over. Negative axes count from the end. Order and repeats don't matter.
class Axes {
 public:
  /// Means all axes. So does `{}`.
  Axes() = default;
  /// Means the axes in a braced list, such as `{0, -1}`.
  Axes(std::initializer_list<Integer> axes) : listed_(axes) {}
  /// Means the axes in a vector. An empty vector means none.
  Axes(const std::vector<std::int64_t>& axes) : listed_(axes) {}
  /// Means the axes in a `Dims`. An empty one means none.
  Axes(Dims axes) : listed_(std::move(axes)) {}

  /// Returns the axes as they were given, or nothing if they were left out.
  [[nodiscard]] const std::optional<Dims>& listed() const { return listed_; }

 private:
  std::optional<Dims> listed_;
};

}  // namespace opx
