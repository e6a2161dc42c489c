// This program prints each float transform's worst error as a Markdown table, and fails if one is too large.

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "support/sweep/ulp_survey.hpp"

namespace {

using opx::DType;
using opx::test::elementwise::Formula;
using opx::test::elementwise::Survey;

constexpr std::int64_t batch = 16384;
constexpr std::uint32_t sampled_batches = 64;

Survey measure(const Formula& formula, DType dtype, bool exhaustive) {
  const bool every_value = exhaustive && dtype == DType::f32 && formula.operands == 1;
  const std::uint32_t batches = every_value ? 65536 : sampled_batches;
  std::vector<Survey> parts(batches);
#pragma omp parallel for schedule(dynamic)
  for (std::uint32_t i = 0; i < batches; ++i) {
    parts[i] = every_value ? survey_every_f32(formula, i) : survey_samples(formula, dtype, batch, i);
  }
  Survey whole;
  for (const Survey& part : parts) whole.merge(part);
  return whole;
}

void print_cells(const Formula& formula, const Survey& survey) {
  std::printf(survey.worst_ulps < 100 ? " %.2Lf |" : " %.3Lg |", survey.worst_ulps);
  // An error of up to half a ULP means correct rounding, so no input is the worst.
  if (survey.worst_ulps > 0.501L) std::printf(" %.4Lg", survey.worst_x);
  if (survey.worst_ulps > 0.501L && formula.operands == 2) std::printf(", %.4Lg", survey.worst_y);
  std::printf(" |");
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> names(argv + 1, argv + argc);
  const bool exhaustive = std::erase(names, "--exhaustive") > 0;
  std::vector<const Formula*> formulas = opx::test::elementwise::surveyed_formulas();
  for (const std::string& name : names) {
    if (std::ranges::count(formulas, name, &Formula::op) > 0) continue;
    std::fprintf(stderr, "%s is no float transform.\nusage: ./dev accuracy [--exhaustive] [OP...]\n",
                 name.c_str());
    return 2;
  }

  std::string faults;
  std::printf("| op | f32 | at | f64 | at |\n|---|---|---|---|---|\n");
  for (const Formula* const formula : formulas) {
    if (!names.empty() && std::ranges::count(names, formula->op) == 0) continue;
    std::printf("| `%s` |", formula->op);
    for (const DType dtype : {DType::f32, DType::f64}) {
      const Survey survey = measure(*formula, dtype, exhaustive);
      print_cells(*formula, survey);
      if (!survey.fault.empty()) faults += survey.fault + '\n';
    }
    std::printf("\n");
    std::fflush(stdout);
  }
  std::fputs(faults.c_str(), stderr);
  return faults.empty() ? 0 : 1;
}
