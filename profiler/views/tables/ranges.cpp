// This table shows the magnitudes that the mode `ranges` saw.

#include "profiler/views/model/caller_names.hpp"
#include "profiler/views/tables/dashboard.hpp"
#include "profiler/views/tables/growth.hpp"
#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

/// Says how a range fits `dtype`, which is "f16" or "bf16".
Cell fit_cell(const Row& range, const std::string& dtype) {
  if (range.magnitude("greatest") == 0) return {};
  const std::string verdict = range.text(dtype.c_str());
  const std::optional<double> share = vanishing_share(range, dtype);
  if (!share) return {verdict == "overflows and vanishes" ? "both" : verdict};
  const std::string vanishing = *share > 0 ? share_text(*share) + " to 0" : "";
  const std::string detail = *share > 0
                                 ? count_text(range.amount((dtype + "_vanishing").c_str())) + " of " +
                                       counted(range.amount("elements"), "element") + " would round to 0"
                                 : "";
  if (verdict.starts_with("overflows"))
    return {.text = joined({"overflows", *share >= notable_vanishing ? vanishing : ""}, ", "),
            .detail = detail};
  return {.text = *share > 0 ? vanishing : "fits", .detail = detail};
}

}  // namespace

Table range_table(const Profile& profile) {
  Table table{"Ranges",
              {site_column,
               op_column,
               {"caller", Content::text},
               spare("dtype", Content::text),
               spare("least"),
               {"greatest"},
               {"f16", Content::text},
               {"bf16", Content::text},
               spare("NaN or Inf at"),
               spare("calls")}};
  table.help =
      "The magnitudes of finite results other than 0, whether 16 bits would hold them, and the share of them "
      "that would round to 0.";
  const std::vector<WatchedRange> ranges = ranges_by_urgency(profile);
  const std::vector<std::string> callers = caller_names_of(ranges);
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const Row& range = ranges[i].row;
    const Cell f16 = fit_cell(range, "f16");
    const Cell bf16 = fit_cell(range, "bf16");
    if (f16.text == "both" || bf16.text == "both") table.note = "both: it overflows and vanishes.";
    table.add({profile.site(range),
               {range.text("op")},
               {.text = callers[i], .detail = caller_text(range)},
               {range.text("dtype")},
               blank_if_0(magnitude_cell(range.magnitude("least"))),
               blank_if_0(magnitude_cell(range.magnitude("greatest"))),
               f16,
               bf16,
               blank_if_0(count_cell(range.amount("first_not_finite"))),
               count_cell(range.amount("calls"))});
  }
  return table;
}

}  // namespace opx::profiler::views
