#pragma once

#include <benchmark/benchmark.h>

#include <string>
#include <utility>
#include <vector>

#include "rows.hpp"

namespace bench {

/// Prints the machine and the versions, then a table that sets each row's ratio beside its target.
class MarkdownReporter : public benchmark::BenchmarkReporter {
 public:
  MarkdownReporter(std::vector<Row> rows, std::string numpy_version)
      : rows_(std::move(rows)), numpy_version_(std::move(numpy_version)) {}

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;

 private:
  std::vector<Row> rows_;
  std::string numpy_version_;
};

}  // namespace bench
