#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "executioner/call.hpp"
#include "opx/execute.hpp"

namespace opx {

/// A call of `execute`. An op's row asks it for each option, by the name that the option has in C++.
class NamedCall {
 public:
  NamedCall(const Op& named, const std::vector<Array>& operands, const Attributes& attributes, Site where);

  /// The attributes that the op asks for.
  static std::vector<std::string> options_of(const Op& op);

  /// Each of these leaves `option` as it is if the attribute wasn't given.
  void read(const char* name, bool& option);
  void read(const char* name, std::int64_t& option);
  void read(const char* name, Scalar& option);
  void read(const char* name, std::uint64_t& option);
  void read(const char* name, std::string& option);
  void read(const char* name, Dims& option);
  void read(const char* name, Axes& option);
  void read(const char* name, std::optional<DType>& option);
  void read(const char* name, Array& option);
  void read(const char* name, Order& option);
  void read(const char* name, Uplo& option);
  void read(const char* name, Side& option);
  template <class T>
  void read(const char* name, std::optional<T>& option) {
    if (!has(name)) return;
    if constexpr (std::is_same_v<T, Scalar>) {
      read(name, option.emplace(0));
    } else {
      read(name, option.emplace());
    }
  }
  /// `read`, for an attribute that must be given.
  template <class T>
  void require(const char* name, T& option) {
    if (!has(name) && !surveying_) refuse_call(std::string("it needs the attribute \"") + name + "\".");
    read(name, option);
  }
  /// Null if it wasn't given.
  const Attribute::Value* find(const char* name);
  bool has(const char* name) { return find(name) != nullptr; }

  /// These must have been given.
  const Condition& condition();
  DType dtype();

  /// The next array or, if the op takes numbers, the one that an attribute gives in its place.
  Input input(std::size_t position);
  const Array& array(std::size_t position) { return *input(position).array; }
  /// All of them, for a variadic op.
  [[nodiscard]] std::span<const Array> arrays() const { return operands_; }
  [[nodiscard]] const std::vector<Array>& operands() const { return operands_; }
  [[nodiscard]] const Attributes& attributes() const { return attributes_; }
  /// The call that its operands make.
  Call call() { return {&op, site, {input(0), input(1), input(2)}}; }

  /// Call it after the last `read`, and before the op runs: it refuses attributes that nothing asked for.
  void check_all_read() const;
  [[noreturn]] void refuse_call(std::string_view problem) const;

  const Op& op;
  Site site;

 private:
  static std::optional<std::int64_t> as_integer(const Attribute::Value& value);
  const Scalar* find_number(const char* name);
  template <class T>
  const T* find_as(const char* name, std::string_view expected);
  /// Which of two words the attribute is, if it was given.
  std::optional<bool> is_second(const char* name, std::string_view first, std::string_view second);

  const std::vector<Array>& operands_;
  const Attributes& attributes_;
  /// The names that were asked for, while surveying.
  std::vector<std::string_view> asked_;
  /// Bit i is set once the ith attribute has been asked for.
  std::uint64_t found_ = 0;
  std::array<const Scalar*, input_slots> numbers_{};
  /// The op isn't to run, but only to ask for its options.
  bool surveying_ = false;
};

}  // namespace opx
