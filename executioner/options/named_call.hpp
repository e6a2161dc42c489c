#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "executioner/call.hpp"
#include "opx/execute.hpp"
#include "opx/random.hpp"

namespace opx {

/// A call of `execute`. It is asked for each option, by the name that the option has in C++.
class NamedCall {
 public:
  NamedCall(const Op& named, const std::vector<Array>& operands, const Attributes& attributes, Site where);

  /// A generator may be given by these two attributes instead.
  static constexpr const char* seed_name = "seed";
  static constexpr const char* counter_name = "counter";

  /// Each of these leaves `option` as it is if the attribute wasn't given.
  void read(std::string_view name, bool& option);
  void read(std::string_view name, std::int64_t& option);
  void read(std::string_view name, Scalar& option);
  void read(std::string_view name, std::uint64_t& option);
  void read(std::string_view name, std::string& option);
  void read(std::string_view name, Dims& option);
  void read(std::string_view name, Axes& option);
  void read(std::string_view name, std::optional<DType>& option);
  void read(std::string_view name, Array& option);
  void read(std::string_view name, Order& option);
  void read(std::string_view name, Uplo& option);
  void read(std::string_view name, Side& option);
  template <detail::HasWords Enum>
  void read(std::string_view name, Enum& option) {
    if (has(name)) option = static_cast<Enum>(place_of_word(name, detail::words_of<Enum>));
  }
  void read(std::string_view name, double& option);
  void read(std::string_view name, Generator& option);
  void read(std::string_view name, Probability& option);
  void read(std::string_view name, std::optional<Device>& option);
  void read(std::string_view name, std::optional<Condition>& option);
  template <class T>
  void read(std::string_view name, std::optional<T>& option) {
    if (!has(name)) return;
    if constexpr (std::is_same_v<T, Scalar> || std::is_same_v<T, Probability>) {
      read(name, option.emplace(0));
    } else {
      read(name, option.emplace());
    }
  }
  template <class T>
  T required(std::string_view name) {
    std::optional<T> value;
    read(name, value);
    if (value) return *std::move(value);
    refuse_call(fmt::format(R"(it needs the attribute "{0}". Add {{"{0}", ...}}.)", name));
  }
  /// Returns null if the attribute wasn't given.
  const Attribute::Value* find(std::string_view name);
  bool has(std::string_view name) { return find(name) != nullptr; }

  /// Returns the operand at that position: an array or, if the op takes numbers, an attribute in its place.
  Input input(std::size_t position);
  const Array& array(std::size_t position) { return *input(position).array; }
  [[nodiscard]] const std::vector<Array>& operands() const { return operands_; }
  [[nodiscard]] const Attributes& attributes() const { return attributes_; }
  Call call() { return {&op, site, {input(0), input(1), input(2)}}; }

  /// Call it after the last `read`, and before the op runs: it refuses attributes that nothing asked for.
  void check_all_read() const;
  [[noreturn]] void refuse_call(std::string_view problem) const;

  const Op& op;
  Site site;

 private:
  static std::optional<std::int64_t> as_integer(const Attribute::Value& value);
  const Scalar* find_number(std::string_view name);
  template <class T>
  const T* find_as(std::string_view name, std::string_view expected);
  /// Returns which of the words the attribute is. It must have been given.
  std::size_t place_of_word(std::string_view name, std::span<const char* const> words);
  /// Returns whether the attribute is the second of two words, or nothing if it wasn't given.
  std::optional<bool> is_second(std::string_view name, std::string_view first, std::string_view second);

  const std::vector<Array>& operands_;
  const Attributes& attributes_;
  /// Bit i is set once the ith attribute has been asked for.
  std::uint64_t found_ = 0;
  std::array<const Scalar*, input_slots> numbers_{};
};

}  // namespace opx
