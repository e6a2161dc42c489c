#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "backends/cpu/order/least_keys.hpp"

namespace opx::cpu {

enum class SortMethod : std::uint8_t { network, whole_lines, least_keys };

struct SortScheme {
  SortMethod method;
  std::int64_t panel_lines;
};

/// `across` is the axis from one line of a panel to the next. The choice changes no bit of the result.
inline SortScheme sort_scheme_of(const SortPlan& plan, const Axis& across, int threads) {
  const std::int64_t length = plan.along.extent;
  const bool is_wide = plan.indices.buffer != nullptr || plan.rule.element_bytes == 8;
  const std::int64_t lanes = is_wide ? network_lines<std::int64_t> : network_lines<std::int32_t>;
  const std::int64_t longest = is_wide ? sort_kernels<std::int64_t>().longest_for_network
                                       : sort_kernels<std::int32_t>().longest_for_network;
  // The network takes as long with idle lanes. It needs a quarter in use, and three quarters for its longest
  // lines.
  const double in_use =
      static_cast<double>(across.extent) / static_cast<double>(round_up(across.extent, lanes));
  const bool network_pays =
      length <= longest && in_use >= 0.25 + 0.5 * static_cast<double>(length) / static_cast<double>(longest);
  const bool selects = LeastKeys<std::int64_t>::pays(length, plan.kept);
  if (!selects && (network_pays || length <= few_keys)) return {SortMethod::network, lanes};

  // Lines that share cache lines are gathered together.
  const bool interleave = std::abs(across.strides[x_slot]) < std::abs(plan.along.strides[x_slot]);
  const std::int64_t most =
      std::min({max_vector_bytes / plan.rule.element_bytes, network_lines<std::int32_t>, across.extent});
  return {selects ? SortMethod::least_keys : SortMethod::whole_lines,
          interleave ? std::clamp<std::int64_t>(plan.lines.size / threads, 1, most) : 1};
}

}  // namespace opx::cpu
