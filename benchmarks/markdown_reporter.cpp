#include "markdown_reporter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

namespace bench {
namespace {

const char* verdict(const Measure& measure, double ratio) {
  const bool met = measure.bound == Bound::at_least ? ratio >= measure.target : ratio <= measure.target;
  return met ? "met" : "**missed**";
}

}  // namespace

bool MarkdownReporter::ReportContext(const Context& /*context*/) {
  GetOutputStream() << "Times and ratios are medians over interleaved rounds.\n\n"
                       "| row | time of a call | measure | ratio | quartiles | target | result |\n"
                       "|---|---|---|---|---|---|---|\n";
  return true;
}

void MarkdownReporter::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    if (run.run_type == Run::RT_Aggregate) continue;
    const Row& row = *std::find_if(rows_.begin(), rows_.end(), [&run](const Row& each) {
      return each.name == run.run_name.function_name;
    });
    const Measure& measure = row.measure;
    const double ratio = run.counters.at("ratio");
    const double lower = run.counters.at("ratio_q1");
    const double upper = run.counters.at("ratio_q3");
    GetOutputStream() << fmt::format("| {} | {} | {} | {:.3f} | {:.3f} to {:.3f} | {} {} | {} |\n", row.name,
                                     run.report_label, measure.ratio_text, ratio, lower, upper,
                                     measure.bound == Bound::at_least ? "≥" : "≤", measure.target,
                                     verdict(measure, ratio));
  }
}

}  // namespace bench
