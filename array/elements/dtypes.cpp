#include "array/elements/dtypes.hpp"

#include <algorithm>
#include <ostream>

#include "array/elements/convert.hpp"
#include "support/process/float_mode.hpp"

namespace opx {
namespace {

constexpr std::array<std::string_view, 16> names{"bool", "u8",  "u16",  "u32", "u64", "i8",  "i16",  "i32",
                                                 "i64",  "f16", "bf16", "f32", "f64", "c64", "c128", "utf8"};

}  // namespace

std::string to_string(DType dtype) { return std::string(names.at(index_of(dtype))); }

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << to_string(dtype); }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* const found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<DType>(found - names.begin());
}

std::vector<DType> DTypeSet::members() const {
  std::vector<DType> members;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (has(static_cast<DType>(i))) members.push_back(static_cast<DType>(i));
  }
  return members;
}

std::string to_string(DTypeSet set) {
  std::string text;
  for (const DType member : set.members()) text += (text.empty() ? "" : ", ") + to_string(member);
  return text;
}

std::string enumerator_of(DType dtype) {
  return "DType::" + (dtype == DType::boolean ? "boolean" : to_string(dtype));
}

std::string unstorable_problem(DType dtype) {
  return "an array of " + to_string(dtype) +
         " comes only from array<std::string> or load. Use one of: " + to_string(dtypes::storable) + ".";
}

Float16::Float16(double value) {
  const DefaultFloatMode float_mode;
  convert_element(&value, DType::f64, this, DType::f16);
}

Float16::operator float() const { return widen(*this); }

BFloat16::BFloat16(double value) {
  const DefaultFloatMode float_mode;
  convert_element(&value, DType::f64, this, DType::bf16);
}

BFloat16::operator float() const { return widen(*this); }

}  // namespace opx
