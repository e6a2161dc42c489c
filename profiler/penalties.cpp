#include "profiler/penalties.hpp"

#include <array>
#include <ostream>

#include "array/refusal.hpp"
#include "array/state.hpp"

namespace opx {
namespace {

constexpr std::array names{"NON_EWS_ACCESS", "STRIDED_ACCESS", "MIXED_ORDER", "TAD_NON_EWS_ACCESS",
                           "TAD_STRIDED_ACCESS"};

}  // namespace

void PenaltySet::add_tad(const Layout& parent, AxisMask axes) {
  const Layout tad = tad_layout(parent, axes);
  // ND4J flags any TAD that isn't a vector, even a contiguous one.
  const bool is_vector = tad.rank() < 2 || (tad.rank() == 2 && (tad.shape[0] <= 1 || tad.shape[1] <= 1));
  if (tad.ews < 1 || !is_vector) {
    add(Penalty::tad_non_ews_access);
  } else if (tad.ews > 1) {
    add(Penalty::tad_strided_access);
  }
}

std::vector<Penalty> PenaltySet::members() const {
  std::vector<Penalty> members;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if ((bits_ & bit(static_cast<Penalty>(i))) != 0) members.push_back(static_cast<Penalty>(i));
  }
  return members;
}

std::string to_string(Penalty penalty) { return names.at(static_cast<std::size_t>(penalty)); }

std::ostream& operator<<(std::ostream& stream, Penalty penalty) { return stream << to_string(penalty); }

std::vector<Penalty> profiler::penalties(const std::vector<Array>& operands) {
  PenaltySet set;
  for (const Array& operand : operands) set.add_operand(layout_of(operand));
  return set.members();
}

std::vector<Penalty> profiler::tad_penalties(const Array& x, const Axes& axes, Site site) {
  const Layout& layout = state_for("tad_penalties", x, site).layout;
  const std::optional<AxisMask> mask = axis_mask(axes, layout.rank());
  if (!mask)
    refuse<ShapeError>("tad_penalties(" + describe(x) + ")", site,
                       axes_problem(*axes.listed(), layout.rank()));
  PenaltySet set;
  set.add_tad(layout, *mask);
  return set.members();
}

}  // namespace opx
