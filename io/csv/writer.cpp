#include "io/csv/writer.hpp"

#include <fmt/format.h>

#include <cmath>
#include <iterator>

#include "array/elements/convert.hpp"
#include "io/csv/cell.hpp"
#include "support/file_progress.hpp"
#include "support/process/float_mode.hpp"

namespace opx::io {
namespace {

/// Floats get the fewest digits that identify them, and never look like integers.
template <class T>
void append_number(std::string& text, T value) {
  if constexpr (Half<T>) {
    append_number(text, convert<float>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    const std::size_t start = text.size();
    fmt::format_to(std::back_inserter(text), "{}", std::isnan(value) ? std::abs(value) : value);
    if (text.find_first_of(".en", start) == std::string::npos) text += ".0";
  } else if constexpr (!ComplexElement<T>) {
    fmt::format_to(std::back_inserter(text), "{}", +value);
  }
}

std::string header_line(const std::vector<std::string>& names, char delimiter, const FileCall& call) {
  std::string line;
  for (const std::string& name : names) {
    const std::size_t first = name.find_first_not_of(" \t\r\n");
    if (first == std::string::npos && line.empty())
      call.refuse("the first column has no name, so it would be read as the labels of the rows. Name it.");
    if (first != std::string::npos && std::string_view("=+-@").find(name[first]) != std::string_view::npos &&
        !is_value(name)) {
      call.refuse(fmt::format(
          "a spreadsheet would run the column name {} as a formula. Start it with a word.", excerpt(name)));
    }
    if (!line.empty()) line += delimiter;
    line += '"';
    for (const char letter : name) line.append(letter == '"' ? 2 : 1, letter);
    line += '"';
  }
  return line + '\n';
}

}  // namespace

Output write_csv(const Array& x, char delimiter, const std::vector<std::string>& names,
                 const FileCall& call) {
  if (!dtypes::reals.has(x.dtype()))
    call.refuse<DTypeError>("opx writes tables only of real numbers. Save a .npy file.");
  if (x.rank() > 2 || x.size() == 0)
    call.refuse<ShapeError>("a table has at most 2 axes, and an element. Reshape x, or save a .npy file.");
  const std::int64_t columns = x.rank() == 2 ? x.shape()[1] : 1;
  if (!names.empty() && std::ssize(names) != columns) {
    call.refuse<ShapeError>(
        fmt::format("there are {} name(s) for {} column(s). Give one for each.", names.size(), columns));
  }

  const DefaultFloatMode float_mode;
  const Array dense = row_major(x, call);
  std::string text = names.empty() ? "" : header_line(names, delimiter, call);
  visit_dtype(x.dtype(), [&]<class T>(T /*type*/) {
    const std::span values(reinterpret_cast<const T*>(memory_of(dense)), static_cast<std::size_t>(x.size()));
    std::int64_t column = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (column == 0) note_file_progress("formatting", i, values.size());
      append_number(text, values[i]);
      column = column + 1 == columns ? 0 : column + 1;
      text += column == 0 ? '\n' : delimiter;
    }
  });
  // A first line of 0,1,2 could be pandas' header.
  std::string counting;
  for (std::int64_t column = 0; column < columns && text.starts_with(counting); ++column)
    counting += std::to_string(column) + (column + 1 == columns ? '\n' : delimiter);
  Output output;
  if (text.starts_with(counting)) output.add("+");
  output.add(std::move(text));
  return output;
}

}  // namespace opx::io
