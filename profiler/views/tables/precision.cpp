#include "profiler/views/tables/precision.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string>
#include <string_view>

#include "profiler/views/model/caller_names.hpp"
#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

struct CauseWording {
  std::string_view cause;
  /// This follows "loses 3.1 digits".
  const char* how;
  const char* advice;
};

constexpr std::array cause_wordings{
    CauseWording{
        "cancellation", "by cancellation",
        "Its terms nearly cancel, which leaves their rounding errors. Rearrange the formula, as `var`, "
        "`expm1` and `log1p` do, or compute the terms in a wider dtype."},
    CauseWording{
        "absorption", "by absorption",
        "The terms are too small to change the total. Keep the total in a wider dtype, or collect the "
        "terms and call `sum` or `cumsum` once."},
    CauseWording{"narrow sum", "in a narrow sum",
                 "The rounding errors of its partial sums add up. Keep the sum in a wider dtype."},
    CauseWording{
        "overflow", "by overflow",
        "The dtype can't hold the result. Compute this step in a wider dtype, or use an op that never "
        "stores it, such as `rms_norm`, `norm2`, `softmax` or `logsumexp`."},
    CauseWording{
        "underflow", "by underflow",
        "The result is too near 0 for the dtype. Scale it up, work with logarithms, or use a wider dtype."},
    CauseWording{"conditioning", "to an ill-conditioned matrix",
                 "Check the matrix with `linalg::rcond`. Regularise it, or compute it and this step in f64."},
    CauseWording{"amplification", "by magnifying its operands' errors",
                 "The op itself is accurate. Compute its operands in a wider dtype."},
    CauseWording{"rounding", "to rounding", "Many small errors add up. Use a wider dtype for this step."},
};

/// It rounds down, so that a result below a limit isn't shown at it.
std::string digits_text(double digits) {
  return fmt::format("{:.1f}", std::floor(10 * std::min(digits, 99.0) + 0.01) / 10);
}

std::string example_text(const Row& row) {
  return fmt::format("{}, where f64 gives {}", row.text("value"), row.text("twin"));
}

/// Says whether the op makes the error, or only brings out that of its operands.
std::string error_origin_text(const Row& row) {
  const std::string cause = row.text("cause");
  if (cause == "absorption" || cause == "narrow sum" || cause == "overflow" || cause == "underflow")
    return "this op makes the error";
  if (row.has("own_digits") && row.amount("own_digits") < row.amount("digits") + 0.3)
    return "this op makes the error";
  return fmt::format("this op {} the rounding of earlier steps in {}",
                     cause == "cancellation" ? "makes the error, from" : "only magnifies",
                     row.text("narrowest"));
}

Finding precision_finding(const Row& row) {
  const auto wording = std::ranges::find(cause_wordings, row.text("cause"), &CauseWording::cause);
  const bool is_known = wording != cause_wordings.end();
  Finding finding{
      Concern::precision,
      row,
      joined({fmt::format("loses {} digits", digits_text(row.amount("lost"))), is_known ? wording->how : ""},
             " "),
      {},
      is_known ? wording->advice : ""};
  finding.facts.push_back({"digits", fmt::format("{} of its {} result are correct",
                                                 digits_text(row.amount("digits")), row.text("dtype"))});
  if (row.has("value")) finding.facts.push_back({"worst", example_text(row)});
  if (is_known) finding.facts.push_back({"origin", error_origin_text(row)});
  finding.facts.push_back({"result", fmt::format("{} is left with {} digits", row.text("result"),
                                                 digits_text(row.amount("result_digits")))});
  if (row.amount("lost") < 0.5) {
    finding.advice = fmt::format(
        "No one op is at fault: rounding to {0} adds up over many steps, and this one loses most. Keep the "
        "values between the steps in a wider dtype than {0}.",
        row.text("narrowest"));
  }
  return finding;
}

/// Returns a name for each row's caller that tells it from the other rows of its site.
std::vector<std::string> shadow_caller_names(const std::vector<Row>& rows) {
  std::map<std::string, std::vector<std::size_t>> by_site;
  for (std::size_t i = 0; i < rows.size(); ++i) by_site[site_identity(rows[i])].push_back(i);
  std::vector<std::string> names(rows.size());
  for (const auto& [site, places] : by_site) {
    std::vector<Row> alike;
    alike.reserve(places.size());
    for (const std::size_t place : places) alike.push_back(rows[place]);
    const std::vector<std::string> found = names_of_callers(alike);
    for (std::size_t i = 0; i < places.size(); ++i) names[places[i]] = found[i];
  }
  return names;
}

}  // namespace

std::vector<Finding> precision_findings(const Profile& profile) {
  std::vector<Finding> found;
  for (const Row& row : profile.rows("shadow", "lost")) {
    if (row.has("result")) found.push_back(precision_finding(row));
  }
  return found;
}

std::vector<Finding> decision_findings(const Profile& profile) {
  std::vector<Finding> found;
  for (const Row& row : profile.rows("decisions")) {
    if (row.amount("differing") == 0) continue;
    Finding finding{Concern::precision, row,
                    fmt::format("decides {} of {} otherwise than in f64", count_text(row.amount("differing")),
                                counted(row.amount("count"), "case"))};
    if (row.has("value")) finding.facts.push_back({"first", example_text(row)});
    if (row.has("from")) {
      finding.facts.push_back({"source", fmt::format("{}, which left its operands {} correct digits",
                                                     row.text("from"), digits_text(row.amount("digits")))});
    }
    found.push_back(std::move(finding));
  }
  sort_by_weight(found, [](const Finding& finding) {
    return ratio(finding.row.amount("differing"), finding.row.amount("count"));
  });
  return found;
}

Table lost_digit_table(const Profile& profile) {
  Table table{"Lost digits",
              {site_column,
               op_column,
               {"caller", Content::text},
               spare("dtype", Content::text),
               {"lost"},
               {"left"},
               {"cause", Content::text},
               spare("from", Content::text),
               spare("calls")}};
  table.help =
      "The correct digits that a site's results have lost against its operands, and the fewest that were "
      "left. A "
      "loss is a finding only if it lasts until a result.";
  std::vector<Row> rows = profile.rows("shadow");
  // Among the sites that lose nothing, those with the fewest digits come first.
  sort_by_weight(rows, [](const Row& row) { return row.amount("lost") - row.amount("digits") / 1000; });
  const std::vector<std::string> callers = shadow_caller_names(rows);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    const double lost = row.amount("lost");
    table.add({profile.site(row),
               {row.text("op")},
               {.text = callers[i], .detail = caller_text(row)},
               {row.text("dtype")},
               lost >= 0.1 ? Cell{digits_text(lost), lost} : Cell(),
               {digits_text(row.amount("digits")), row.amount("digits")},
               {row.text("cause")},
               {row.text("from")},
               count_cell(row.amount("calls"))});
  }
  if (std::ranges::none_of(rows, [](const Row& row) { return row.has("result"); }))
    table.note = "No loss lasted: every result has enough correct digits.";
  return table;
}

}  // namespace opx::profiler::views
