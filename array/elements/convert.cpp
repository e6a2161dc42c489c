#include "array/elements/convert.hpp"

#include <cstring>

namespace opx {

// This is never inlined, so that the arithmetic stays inside its caller's DefaultFloatMode.
[[gnu::noinline]] void convert_element(const void* from, DType from_dtype, void* to, DType to_dtype) {
  visit_dtype(from_dtype, [&](auto value) {
    std::memcpy(static_cast<void*>(&value), from, sizeof value);
    visit_dtype(to_dtype, [&]<class To>(To /*type*/) {
      const To converted = convert<To>(value);
      std::memcpy(to, &converted, sizeof converted);
    });
  });
}

double element_for_check(const void* element, DType dtype, bool inf_first) {
  return visit_dtype(dtype, [&](auto value) {
    std::memcpy(static_cast<void*>(&value), element, sizeof value);
    return value_for_check(value, inf_first);
  });
}

}  // namespace opx
