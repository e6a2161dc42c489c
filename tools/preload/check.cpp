#include "judge.hpp"

#include <string_view>
#include <utility>

namespace opx::preload {
namespace {

void mark(std::vector<Flaws>& marks, Index place, Flaws flaws) {
  if (std::cmp_greater_equal(place, marks.size())) marks.resize(place + 1);
  marks[place] |= flaws;
}

Flaws mark_at(const std::vector<Flaws>& marks, Index place) {
  return std::cmp_less(place, marks.size()) ? marks[place] : 0;
}

/// A NaN is new unless it comes from a NaN, and an Inf unless it comes from either.
Flaws explained_by(Flaws sources) { return sources == 0 ? 0 : (sources & nan_flaw) | inf_flaw; }

void count(Findings& findings, const Operand& result, const Flawed& element) {
  const bool is_nan = (element.flaws & nan_flaw) != 0;
  ++(is_nan ? findings.nan_count : findings.inf_count);
  if (!is_nan && element.negative_inf) ++findings.negative_inf_count;
  const auto place = [](const Flawed& flawed) { return std::pair(flawed.row, flawed.column); };
  if (findings.result == nullptr || (findings.result == &result && place(element) < place(findings.first))) {
    findings.result = &result;
    findings.first = element;
  }
}

}  // namespace

void Marks::survey(const Operand& operand) {
  const Shape& shape = operand.region.shape;
  width_ = shape.flipped ? shape.rows : shape.columns;
  operand.region.for_each_flawed([&](const Flawed& element) {
    const auto reaches = [&](unsigned part) { return (operand.reach & part) != 0; };
    if (reaches(reach::row_i)) mark(rows_, element.row, element.flaws);
    if (reaches(reach::row_j)) mark(rows_, element.column, element.flaws);
    if (reaches(reach::column_i)) mark(columns_, element.row, element.flaws);
    if (reaches(reach::column_j)) mark(columns_, element.column, element.flaws);
    if (reaches(reach::element)) mark(elements_, element.row * width_ + element.column, element.flaws);
    if (reaches(reach::all)) all_ |= element.flaws;
  });
}

Flaws Marks::reaching(const Flawed& element) const {
  return all_ | mark_at(rows_, element.row) | mark_at(columns_, element.column) |
         mark_at(elements_, element.row * width_ + element.column);
}

Judge::Judge(const Call& call) : call_(call) { survey(true); }

void Judge::survey(bool overwritten) {
  for (std::size_t i = 0; i < call_.operands().size(); ++i) {
    const Operand& operand = call_.operands()[i];
    if (operand.reach != 0 && operand.overwritten == overwritten) marks_[i].survey(operand);
  }
}

Flaws Judge::inherited(std::size_t source, const Operand& result, const Flawed& element) const {
  const Operand& operand = call_.operands()[source];
  const bool is_apart =
      (operand.reach & reach::only_itself) != 0 && std::string_view(operand.name) != result.name;
  return is_apart ? 0 : marks_[source].reaching(element);
}

/// One that explains the element comes before one that only wasn't finite.
void Judge::name_source(Findings& findings) const {
  for (std::size_t i = 0; i < call_.operands().size(); ++i) {
    const Flaws held = inherited(i, *findings.result, findings.first);
    if (explained_by(held) <= explained_by(findings.source_flaws)) continue;
    findings.source = &call_.operands()[i];
    findings.source_flaws = held;
  }
}

std::optional<Findings> Judge::verdict(Flaws watched, bool only_new) {
  Findings findings;
  bool surveyed = false;
  for (const Operand& result : call_.operands()) {
    if (!result.judged) continue;
    result.region.for_each_flawed([&](Flawed element) {
      element.flaws &= watched;
      if (element.flaws == 0) return;
      if (!std::exchange(surveyed, true)) survey(false);
      for (std::size_t i = 0; only_new && i < call_.operands().size(); ++i)
        element.flaws &= ~explained_by(inherited(i, result, element));
      if (element.flaws != 0) count(findings, result, element);
    });
  }
  if (findings.result == nullptr) return std::nullopt;
  name_source(findings);
  return findings;
}

}  // namespace opx::preload
