#include "markdown_reporter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

namespace bench {

bool MarkdownReporter::ReportContext(const Context& /*context*/) {
  GetOutputStream() << "Times and ratios are medians over interleaved rounds. A percentage is opx's share of "
                       "the limit's speed.\n\n"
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
    std::string target = fmt::format("{} {}", measure.bound == Bound::at_least ? "≥" : "≤", measure.target);
    if (measure.share_of_limit > 0)
      target += fmt::format(", or {:.0f}% of the limit", 100 * measure.share_of_limit);
    std::string figures = fmt::format(" | | {} | skipped", target);
    if (run.counters.contains("ratio")) {
      const auto counter = [&run](const char* name) { return run.counters.at(name).value; };
      figures = fmt::format("{:.3f} | {:.3f} to {:.3f} | {} | {}", counter("ratio"), counter("ratio_q1"),
                            counter("ratio_q3"), target, counter("met") != 0 ? "met" : "**missed**");
    }
    GetOutputStream() << fmt::format("| {} | {} | {} | {} |\n", row.name, run.report_label,
                                     measure.ratio_text, figures);
  }
}

}  // namespace bench
