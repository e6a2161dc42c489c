// This file checks that a text is a valid report.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "opx/error.hpp"
#include "opx/profiler.hpp"
#include "profiler/views/model/row.hpp"
#include "profiler/views/model/schema.hpp"
#include "support/json.hpp"
#include "support/process/float_mode.hpp"

namespace opx::profiler {
namespace views {
namespace {

constexpr std::size_t max_report_bytes = std::size_t{256} << 20;
constexpr int max_nesting = 32;
/// A parsed value takes up to 100 bytes, however short its text. Half a million events, which is the most
/// that a report keeps, are an eighth of the first limit and a third of the second.
constexpr std::size_t max_containers = std::size_t{4} << 20;
constexpr std::size_t max_values = std::size_t{16} << 20;

constexpr std::array array_fields{Field{"name", Type::text}, Field{"dtype", Type::text},
                                  Field{"shape", Type::numbers}, Field{"strides", Type::numbers}};
constexpr std::array step_fields{Field{"file", Type::text}, Field{"line", Type::number},
                                 Field{"op", Type::text}};

[[noreturn]] void refuse_report(std::string_view problem) {
  throw FormatError(fmt::format("Report::from_json: {}", problem));
}

/// Checks the limits before the parser allocates. A parser callback would take quadratic time on a list.
void check_extent(std::string_view json) {
  if (json.size() > max_report_bytes)
    refuse_report(fmt::format("it has {} bytes, and a report may have 256 MiB.", json.size()));
  int depth = 0;
  std::size_t containers = 0;
  std::size_t values = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char letter = json[i];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++i;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (letter == '[' || letter == '{') {
      ++containers;
      if (++depth > max_nesting)
        refuse_report(fmt::format("it nests more than {} deep, which no report does.", max_nesting));
    } else if (letter == ',') {
      ++values;
    }
    if (containers > max_containers || values > max_values) {
      refuse_report(fmt::format("it has more than {} lists and objects, or {} values, which no report does.",
                                max_containers, max_values));
    }
  }
}

Json parse_or_refuse(const std::string& json) {
  try {
    return Json::parse(json);
  } catch (const Json::exception& error) {
    // The parser's message starts with its own code, and may end with any amount of the input.
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(' ') + 1);
    refuse_report(fmt::format("it is cut off or damaged: {}.",
                              reason.substr(0, std::min<std::size_t>(reason.find("; last read"), 200))));
  }
}

bool is_text(const Json& value) { return value.is_string(); }
bool is_number(const Json& value) { return value.is_number(); }

bool is_list_of(const Json& value, bool (*is_item)(const Json&)) {
  return value.is_array() && std::all_of(value.begin(), value.end(), is_item);
}

bool is_pair(const Json& value) { return value.size() == 2 && is_list_of(value, is_number); }

/// Returns what the value should have been, or null if it has the right type.
const char* unmet_type(const Json& value, Type type) {
  switch (type) {
    case Type::text: return is_text(value) ? nullptr : "a string";
    case Type::number: return is_number(value) ? nullptr : "a number";
    case Type::flag: return value.is_boolean() ? nullptr : "true or false";
    case Type::texts: return is_list_of(value, is_text) ? nullptr : "a list of strings";
    case Type::numbers: return is_list_of(value, is_number) ? nullptr : "a list of numbers";
    case Type::pairs: return is_list_of(value, is_pair) ? nullptr : "a list of pairs of numbers";
    case Type::counts:
      return value.is_object() && std::all_of(value.begin(), value.end(), is_number) ? nullptr
                                                                                     : "an object of numbers";
    default: return nullptr;
  }
}

std::string fault_in_rows(const Json& rows, std::span<const Field> fields);

/// Returns text such as ".line should be a number", or "" for a valid row.
std::string fault_in_row(const Json& row, std::span<const Field> fields) {
  if (!row.is_object()) return " should be an object";
  for (const Field& field : fields) {
    const auto value = row.find(field.key);
    std::string fault;
    if (value == row.end()) {
      if (field.required) fault = " is missing";
    } else if (field.type == Type::arrays) {
      fault = fault_in_rows(*value, array_fields);
    } else if (field.type == Type::steps) {
      fault = fault_in_rows(*value, step_fields);
    } else if (const char* const wanted = unmet_type(*value, field.type)) {
      fault = fmt::format(" should be {}", wanted);
    }
    if (!fault.empty()) return fmt::format(".{}{}", field.key, fault);
  }
  return "";
}

std::string fault_in_rows(const Json& rows, std::span<const Field> fields) {
  if (!rows.is_array()) return " should be a list";
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (const std::string fault = fault_in_row(rows[i], fields); !fault.empty())
      return fmt::format("[{}]{}", i, fault);
  }
  return "";
}

void check_format(const Json& report) {
  const Row top(report);
  if (top.text("format") != "opx-profile")
    refuse_report(R"(it has no "format": "opx-profile". Pass the text of a .json report.)");
  const auto version = report.find("version");
  if (version == report.end() || !version->is_number()) refuse_report(R"(it has no number for "version".)");
  if (*version != 1) {
    refuse_report(
        fmt::format("it is of version {}, and this opx reads version 1. Use a newer opx.", version->dump()));
  }
}

void check_keys(const Json& report) {
  if (const std::string fault = fault_in_row(report, report_fields()); !fault.empty())
    refuse_report(fmt::format("it is damaged: {}.", fault.substr(1)));
  for (const List& list : report_lists()) {
    const auto rows = report.find(list.key);
    if (rows == report.end() && !list.required) continue;
    const std::string fault = rows == report.end() ? " is missing" : fault_in_rows(*rows, list.fields);
    if (!fault.empty()) refuse_report(fmt::format("it is damaged: {}{}.", list.key, fault));
  }
}

}  // namespace
}  // namespace views

Report Report::from_json(std::string json) {
  const DefaultFloatMode float_mode;
  views::check_extent(json);
  const views::Json report = views::parse_or_refuse(json);
  views::check_format(report);
  views::check_keys(report);
  return Report(std::move(json));
}

}  // namespace opx::profiler
