// The schema gives each key of the JSON report a type, a rule for merging two reports' values, and a meaning.
// ./dev docs makes the tables of docs/reference/report-format.md from it, so the meanings are Markdown.

#pragma once

#include <span>

namespace opx::profiler::views {

enum class Type { text, number, flag, texts, numbers, pairs, counts, arrays, steps, any };

enum class Rule {
  /// Rows that agree in all such keys are one row.
  identity,
  first,
  sum,
  /// A sum in which a missing key counts as 1.
  tally,
  min,
  max,
  /// The least, where 0 stands for none.
  min_above_0,
  /// The value from the row that lost most time, or most digits.
  costliest,
  /// The value from the row with the greatest `most_ns`.
  slowest,
  set_union,
  sum_by_name,
  sum_by_time,
  history,
  verdict
};

struct Field {
  const char* key;
  Type type;
  Rule rule = Rule::first;
  const char* meaning = "";
  bool required = false;
};

struct List {
  const char* key;
  std::span<const Field> fields;
  const char* meaning = "";
  bool required = false;
};

/// Returns the report's top-level keys, other than its lists of rows.
std::span<const Field> report_fields();
std::span<const List> report_lists();

}  // namespace opx::profiler::views
