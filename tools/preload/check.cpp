#include "check.hpp"

#include <cerrno>
#include <string_view>
#include <utility>

namespace opx::preload {
namespace {

void mark(std::vector<NonFiniteMask>& marks, Index place, NonFiniteMask non_finites) {
  if (std::cmp_greater_equal(place, marks.size())) {
    const int error = errno;
    marks.resize(place + 1);
    errno = error;
  }
  marks[place] |= non_finites;
}

NonFiniteMask mark_at(const std::vector<NonFiniteMask>& marks, Index place) {
  return std::cmp_less(place, marks.size()) ? marks[place] : 0;
}

void count(RoutineFindings& findings, const Operand& result, const NonFiniteElement& element) {
  const bool is_nan = (element.non_finites & nan_bit) != 0;
  ++(is_nan ? findings.counts.nan : findings.counts.inf);
  if (!is_nan && element.negative_inf) ++findings.counts.negative_inf;
  const auto place = [](const NonFiniteElement& non_finite_element) {
    return std::pair(non_finite_element.row, non_finite_element.column);
  };
  if (findings.result == nullptr || (findings.result == &result && place(element) < place(findings.first))) {
    findings.result = &result;
    findings.first = element;
  }
}

}  // namespace

void Marks::survey(const Operand& operand) {
  const Shape& shape = operand.region.shape;
  width_ = shape.flipped ? shape.rows : shape.columns;
  operand.region.for_each_non_finite_element([&](const NonFiniteElement& element) {
    const auto reaches = [&](unsigned part) { return (operand.reach & part) != 0; };
    if (reaches(reach::row_i)) mark(rows_, element.row, element.non_finites);
    if (reaches(reach::row_j)) mark(rows_, element.column, element.non_finites);
    if (reaches(reach::column_i)) mark(columns_, element.row, element.non_finites);
    if (reaches(reach::column_j)) mark(columns_, element.column, element.non_finites);
    if (reaches(reach::element)) mark(elements_, element.row * width_ + element.column, element.non_finites);
    if (reaches(reach::all)) all_ |= element.non_finites;
  });
}

NonFiniteMask Marks::reaching(const NonFiniteElement& element) const {
  return all_ | mark_at(rows_, element.row) | mark_at(columns_, element.column) |
         mark_at(elements_, element.row * width_ + element.column);
}

void PanicCheck::survey(const Call& call, bool overwritten) {
  for (std::size_t i = 0; i < call.operands().size(); ++i) {
    const Operand& operand = call.operands()[i];
    if (operand.reach != 0 && operand.overwritten == overwritten) marks_[i].survey(operand);
  }
}

NonFiniteMask PanicCheck::inherited(const Call& call, std::size_t source, const Operand& result,
                                    const NonFiniteElement& element) const {
  const Operand& operand = call.operands()[source];
  const bool is_out_of_reach =
      (operand.reach & reach::only_itself) != 0 && std::string_view(operand.name) != result.name;
  return is_out_of_reach ? 0 : marks_[source].reaching(element);
}

/// An operand that explains the element is preferred to one that merely wasn't finite.
void PanicCheck::name_source(const Call& call, RoutineFindings& findings) const {
  for (std::size_t i = 0; i < call.operands().size(); ++i) {
    const NonFiniteMask held = inherited(call, i, *findings.result, findings.first);
    if (inherited_from(held) <= inherited_from(findings.source_non_finites)) continue;
    findings.source = &call.operands()[i];
    findings.source_non_finites = held;
  }
}

std::optional<RoutineFindings> PanicCheck::verdict(const Call& call, NonFiniteMask watched, bool only_new) {
  RoutineFindings findings;
  bool surveyed = false;
  for (const Operand& result : call.operands()) {
    if (!result.checked) continue;
    result.region.for_each_non_finite_element([&](NonFiniteElement element) {
      element.non_finites &= watched;
      if (element.non_finites == 0) return;
      if (!std::exchange(surveyed, true)) survey(call, false);
      for (std::size_t i = 0; only_new && i < call.operands().size(); ++i)
        element.non_finites &= ~inherited_from(inherited(call, i, result, element));
      if (element.non_finites != 0) count(findings, result, element);
    });
  }
  if (findings.result == nullptr) return std::nullopt;
  name_source(call, findings);
  return findings;
}

}  // namespace opx::preload
