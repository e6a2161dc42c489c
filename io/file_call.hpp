#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "array/refusal.hpp"
#include "opx/site.hpp"

namespace opx::io {

/// A call of `load` or `save`, as its errors name it.
struct FileCall {
  std::string asked;
  Site site;

  template <class ErrorType = FormatError>
  [[noreturn]] void refuse(std::string_view problem) const {
    opx::refuse<ErrorType>(asked, site, problem);
  }
};

/// Quotes a piece of a file for a message, cut short and with unprintable bytes escaped.
std::string excerpt(std::string_view bytes, std::size_t longest = 40);
/// Returns a longer excerpt, since the names of a model's tensors differ only near their ends.
inline std::string quoted_name(std::string_view name) { return excerpt(name, 120); }
/// Quotes and joins the first few names.
std::string excerpts(const std::vector<std::string>& names);

}  // namespace opx::io
