#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "commands.hpp"
#include "opx/arithmetic.hpp"
#include "opx/comparison.hpp"
#include "opx/error.hpp"
#include "opx/io.hpp"
#include "opx/logic.hpp"
#include "opx/reduce.hpp"
#include "opx/selection.hpp"
#include "terminal.hpp"
#include "variables.hpp"

namespace opx::command {
namespace {

/// Returns a mask of where x, or either of its parts, is `infinity`.
Array holds(const Array& x, double infinity) {
  if (x.dtype() != DType::c64 && x.dtype() != DType::c128) return match(x, cond::equal(infinity));
  return logical_or(holds(real(x), infinity), holds(imag(x), infinity));
}

std::int64_t count_of(const Array& mask) { return count_nonzero(mask).item<std::int64_t>(); }

/// Returns the index of the first true element in row-major order.
std::vector<std::int64_t> first_of(const Array& mask) {
  auto place = first_index(mask, cond::not_equal(0)).item<std::int64_t>();
  std::vector<std::int64_t> index(mask.rank());
  for (std::size_t axis = index.size(); axis-- > 0; place /= mask.shape()[axis])
    index[axis] = place % mask.shape()[axis];
  return index;
}

int check_array(std::string label, const Array& x) {
  // A name mustn't be able to start a line that passes for another array's.
  std::ranges::replace(label, '\n', '?');
  fmt::print("{}: {}[{}], ", printable(label), to_string(x.dtype()), fmt::join(x.shape(), ", "));
  const Array non_finite_element = x.dtype() == DType::utf8 ? Array() : is_inf_or_nan(x);
  if (!non_finite_element.has_value() || count_of(non_finite_element) == 0) {
    fmt::print("no NaN or Inf\n");
    return fine;
  }
  constexpr double infinity = std::numeric_limits<double>::infinity();
  fmt::print("{} NaN, {} +Inf, {} -Inf, the first at [{}]\n", count_of(isnan(x)),
             count_of(holds(x, infinity)), count_of(holds(x, -infinity)),
             fmt::join(first_of(non_finite_element), ", "));
  return finding;
}

}  // namespace

int check_files(const Words& files, const LoadOptions& options) {
  ignore_variables({"OPX_THREADS"});
  int status = fine;
  for (const std::string& file : files) {
    try {
      const std::vector<NamedArray> arrays = load_all(file, options, {"opx check", 0, ""});
      if (arrays.empty()) fmt::print("{}: no array\n", printable(file));
      for (const auto& [name, x] : arrays)
        status =
            std::max(status, check_array(arrays.size() > 1 ? fmt::format("{}, {}", file, name) : file, x));
    } catch (const Error& error) {
      complain(error.what());
      status = misuse;
    }
  }
  return status;
}

}  // namespace opx::command
