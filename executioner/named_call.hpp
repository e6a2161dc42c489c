#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "executioner/call.hpp"
#include "opx/execute.hpp"

namespace opx {

/// A call of `execute`. An op's row asks it for each option, by the name that the option has in C++.
class NamedCall {
 public:
  NamedCall(const Op& named, const std::vector<Array>& operands, const Attributes& attributes, Site where);

  /// Each of these leaves `option` as it is if the attribute wasn't given.
  void read(const char* name, bool& option);
  void read(const char* name, std::int64_t& option);
  void read(const char* name, Scalar& option);
  void read(const char* name, Axes& option);
  void read(const char* name, std::optional<DType>& option);
  void read(const char* name, Array& option);
  void read(const char* name, Order& option);
  void read(const char* name, Uplo& option);
  void read(const char* name, Side& option);

  /// These must have been given.
  const Condition& condition();
  DType dtype();

  /// The next array or, for a pairwise op, the number that an attribute gives in its place.
  Input input(std::size_t position);
  const Array& array(std::size_t position) { return *input(position).array; }

  /// Call it after the last `read`, and before the op runs: it refuses attributes that nothing asked for.
  void check_all_read() const;

  const Op& op;
  Site site;

 private:
  static std::optional<std::int64_t> as_integer(const Attribute::Value& value);
  const Attribute::Value* find(const char* name);
  const Scalar* find_number(const char* name);
  template <class T>
  const T* find_as(const char* name, std::string_view expected);
  /// Which of two words the attribute is, if it was given.
  std::optional<bool> is_second(const char* name, std::string_view first, std::string_view second);
  [[noreturn]] void refuse_call(std::string_view problem) const;

  const std::vector<Array>& operands_;
  const Attributes& attributes_;
  std::vector<std::string_view> asked_;
  std::array<const Scalar*, 2> numbers_{};
};

}  // namespace opx
