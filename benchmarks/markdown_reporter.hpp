#pragma once

#include <benchmark/benchmark.h>

#include <utility>
#include <vector>

#include "rows.hpp"

namespace bench {

/// Prints a table that sets each row's ratio beside its target.
class MarkdownReporter : public benchmark::BenchmarkReporter {
 public:
  explicit MarkdownReporter(std::vector<Row> rows) : rows_(std::move(rows)) {}

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;

 private:
  std::vector<Row> rows_;
};

}  // namespace bench
