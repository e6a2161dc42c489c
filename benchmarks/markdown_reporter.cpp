#include "markdown_reporter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <ostream>

#include "eigen_kernels.hpp"

namespace bench {
namespace {

#ifdef __clang__
constexpr const char* compiler = __VERSION__;
#else
constexpr const char* compiler = "g++ " __VERSION__;
#endif

std::string cpu_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "An unnamed CPU";
}

const char* vector_extension() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return ", AVX-512";
  if (__builtin_cpu_supports("avx2")) return ", AVX2";
#endif
  return "";
}

const char* verdict(const Measure& measure, double ratio, double lower_quartile) {
  if (measure.bound == Bound::at_least ? ratio >= measure.target : ratio <= measure.target) return "met";
  const bool within_noise = measure.bound == Bound::at_most_within_noise && lower_quartile <= measure.target;
  return within_noise ? "met within noise" : "**missed**";
}

}  // namespace

bool MarkdownReporter::ReportContext(const Context& context) {
  GetOutputStream() << fmt::format(
      "{} ({:.1f} GHz{}), one thread, f32. opx {}, {}, Eigen {} with -march=native, NumPy {}.\n"
      "Times and ratios are medians over interleaved rounds.\n\n"
      "| row | time of a call | measure | ratio | quartiles | target | result |\n"
      "|---|---|---|---|---|---|---|\n",
      cpu_name(), context.cpu_info.cycles_per_second / 1e9, vector_extension(), OPX_VERSION, compiler,
      eigen::version(), numpy_version_);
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
                                     verdict(measure, ratio, lower));
  }
}

}  // namespace bench
