#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "commands.hpp"
#include "opx/arithmetic.hpp"
#include "opx/comparison.hpp"
#include "opx/error.hpp"
#include "opx/io.hpp"
#include "opx/logic.hpp"
#include "opx/reduce.hpp"
#include "opx/selection.hpp"
#include "progress_bar.hpp"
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

/// Returns the counts of NaNs and Infs and the index of the first, or nothing if there is none.
std::optional<std::string> non_finite_counts(const Array& x) {
  if (x.dtype() == DType::utf8) return std::nullopt;
  const Array non_finite_element = is_inf_or_nan(x);
  if (count_of(non_finite_element) == 0) return std::nullopt;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return fmt::format("{} NaN, {} +Inf, {} -Inf, the first at [{}]", count_of(isnan(x)),
                     count_of(holds(x, infinity)), count_of(holds(x, -infinity)),
                     fmt::join(first_of(non_finite_element), ", "));
}

int check_array(std::string label, const Array& x, ProgressBar& bar) {
  // A name mustn't be able to start a line that passes for another array's.
  std::ranges::replace(label, '\n', '?');
  bar.show("checking", label);
  const std::optional<std::string> counts = non_finite_counts(x);
  bar.hide();
  fmt::print("{}: {}[{}], {}\n", printable(label), to_string(x.dtype()), fmt::join(x.shape(), ", "),
             counts.value_or("no NaN or Inf"));
  return counts ? finding : fine;
}

}  // namespace

int check_files(const Words& files, LoadOptions options) {
  ignore_variables({"OPX_THREADS"});
  ProgressBar bar;
  options.on_warning = [&](const std::string& warning) {
    bar.hide();
    complain("warning: " + warning);
  };
  int status = fine;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string& file = files[i];
    try {
      bar.show("reading", files.size() > 1 ? fmt::format("{} of {}: {}", i + 1, files.size(), file) : file);
      const std::vector<NamedArray> arrays = load_all(file, options, {"opx check", 0, ""});
      bar.hide();
      if (arrays.empty()) fmt::print("{}: no array\n", printable(file));
      for (const auto& [name, x] : arrays)
        status = std::max(status,
                          check_array(arrays.size() > 1 ? fmt::format("{}, {}", file, name) : file, x, bar));
    } catch (const Error& error) {
      bar.hide();
      complain(error.what());
      status = misuse;
    }
  }
  return status;
}

}  // namespace opx::command
