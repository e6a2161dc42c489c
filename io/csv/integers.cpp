#include "io/csv/integers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "array/elements/dtypes.hpp"
#include "io/conversion.hpp"
#include "io/csv/cell.hpp"
#include "io/csv/faults.hpp"
#include "io/elements.hpp"

namespace opx::io {
namespace {

/// Returns a number's text as an integer's sign and digits, or "" if it has a fraction. `value` is the parsed
/// number, which must be finite and not 0.
std::string as_whole_number(std::string_view text, double value) {
  std::int64_t exponent = 0;
  const std::size_t exponent_mark = text.find_first_of("eE");
  if (exponent_mark != std::string_view::npos) {
    const std::size_t start = exponent_mark + (text[exponent_mark + 1] == '+' ? 2 : 1);
    std::from_chars(text.data() + start, text.data() + text.size(), exponent);
  }
  std::string digits;
  bool is_past_mark = false;
  for (const char letter : text.substr(0, exponent_mark)) {
    is_past_mark = is_past_mark || letter == '.' || letter == ',';
    if (letter < '0' || letter > '9') continue;
    if (letter != '0' || !digits.empty()) digits += letter;
    if (is_past_mark) --exponent;
  }
  for (; exponent < 0 && digits.ends_with('0'); ++exponent) digits.pop_back();
  if (exponent < 0) return "";
  return (value < 0 ? "-" : "") + digits.append(static_cast<std::size_t>(exponent), '0');
}

bool is_rounded_whole_number(std::string_view text, const CsvCell& cell) {
  if (!cell.is_long_integer) return false;
  const std::string number = as_whole_number(text, cell.value);
  if (number.empty() || number == fmt::format("{:.0f}", cell.value)) return false;
  // A float may be written as the fewest digits that identify it, padded with zeros up to its mark.
  return cell.mark == 0 || number != as_whole_number(fmt::format("{}", cell.value), cell.value);
}

/// Returns false if the number doesn't fit.
template <class Integer>
bool store(const std::string& number, char* elements, std::size_t place) {
  Integer& element = reinterpret_cast<Integer*>(elements)[place];
  return std::from_chars(number.data(), number.data() + number.size(), element).ec == std::errc{};
}

}  // namespace

Array as_integers(const CsvTable& table, std::string_view text, DType dtype, const FileCall& call) {
  Array integers = table.values.astype(dtype, call.site);
  const Array converted_back = integers.astype(DType::f64, call.site);
  const auto* const values = table.values.data<const double>(call.site);
  const auto* const stored = converted_back.data<const double>(call.site);
  const auto is_exact = [](double value, double kept) {
    return value == kept && std::abs(value) < least_long_integer;
  };
  if (std::equal(values, values + integers.size(), stored, is_exact)) return integers;

  std::size_t next = 0;
  table.visit_rows(text, [&](const CsvRow& row) {
    for (const std::size_t column : table.places) {
      const std::size_t place = next++;
      if (is_exact(values[place], stored[place])) continue;
      const bool is_long = std::isfinite(values[place]) && std::abs(values[place]) >= least_long_integer;
      const std::string number = is_long ? as_whole_number(row[column], values[place]) : "";
      const bool fits = (dtype == DType::i64 && store<std::int64_t>(number, memory_of(integers), place)) ||
                        (dtype == DType::u64 && store<std::uint64_t>(number, memory_of(integers), place));
      if (!fits) call.refuse(fmt::format("{}, {}", cell_place(row, column), unfit_value_problem(dtype)));
    }
    return true;
  });
  return integers;
}

void check_long_integers(const CsvTable& table, std::string_view text, Reading& reading) {
  if (!table.has_long_integer) return;
  std::size_t rounded = 0;
  table.visit_rows(text, [&](const CsvRow& row) {
    for (const std::size_t column : table.places) {
      const std::string_view cell = row.cell_or_empty(column);
      if (!is_rounded_whole_number(cell, parse_cell(cell))) continue;
      if (!reading.options.dtype) {
        reading.call.refuse(fmt::format(
            "{}, which f64 would round. Give the option dtype: i64 or u64 to keep every digit, or "
            "f64 to round it.",
            cell_place(row, column)));
      }
      ++rounded;
    }
    return true;
  });
  if (rounded > 0) reading.warn(fmt::format("{} whole number(s) have more digits than f64 keeps.", rounded));
}

}  // namespace opx::io
