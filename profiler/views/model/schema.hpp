// What docs/report-format.md says of each key: its type, and how two reports' values of it combine.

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
  /// That of the row that lost most time.
  costliest,
  /// That of the row with the greatest `most_ns`.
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
  bool required = false;
};

struct List {
  const char* key;
  std::span<const Field> fields;
  bool required = false;
};

/// The keys beside the lists.
std::span<const Field> report_fields();
std::span<const List> report_lists();

}  // namespace opx::profiler::views
