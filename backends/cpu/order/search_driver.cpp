#include <algorithm>
#include <array>

#include "backends/cpu/order/element_bits.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/plans/order.hpp"

namespace opx::cpu {
namespace {

/// So many binary searches go in step and without branches, so that their loads overlap.
constexpr std::int64_t searches_in_step = 16;

template <class Bits>
void search_range(const SearchPlan& plan, std::int64_t begin, std::int64_t end) {
  formulas::KeyRule rule = key_rule(plan.sorted.dtype);
  rule.element_bytes = sizeof(Bits);  // This tells the compiler the shift.
  const auto* const sorted = reinterpret_cast<const Bits*>(address_of(plan.sorted));
  const auto* const values = reinterpret_cast<const Bits*>(address_of(plan.values));
  const auto key_at = [&, step = plan.sorted_step](std::int64_t position) {
    return formulas::sort_key(sorted[position * step], rule);
  };
  const bool counts_equal = plan.search != formulas::Search::count_less;
  const auto counts = [counts_equal](std::int64_t element, std::int64_t value) {
    return static_cast<std::int64_t>(counts_equal ? element <= value : element < value);
  };
  for (; begin < end; begin += searches_in_step) {
    const std::int64_t count = std::min(searches_in_step, end - begin);
    std::array<std::int64_t, searches_in_step> keys;
    // Each is the last position that counts, or 0.
    std::array<std::int64_t, searches_in_step> found{};
    for (std::int64_t i = 0; i < count; ++i)
      keys[i] = formulas::sort_key(values[(begin + i) * plan.value_step], rule);
    for (std::int64_t left = plan.length; left > 1; left -= left / 2) {
      for (std::int64_t i = 0; i < count; ++i)
        found[i] += left / 2 * counts(key_at(found[i] + left / 2), keys[i]);
    }
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t element = key_at(found[i]);
      if (plan.z.dtype == DType::i64) {
        reinterpret_cast<std::int64_t*>(address_of(plan.z))[begin + i] = found[i] + counts(element, keys[i]);
      } else {
        const bool is_present = element == keys[i] && !formulas::is_nan_key(element, rule);
        reinterpret_cast<bool*>(address_of(plan.z))[begin + i] =
            is_present == (plan.search == formulas::Search::is_present);
      }
    }
  }
}

}  // namespace

template <>
Outcome run(const SearchPlan& plan, const RunOptions& options) {
  // A search takes several times as long as an elementwise op does.
  const Team team(Team::worth(4 * plan.count, options.threads));
  team.for_each_range(plan.count, [&](std::int64_t begin, std::int64_t end) {
    visit_element_bits(size_of(plan.sorted.dtype),
                       [&]<class Bits>(Bits /*type*/) { search_range<Bits>(plan, begin, end); });
  });
  return {};
}

}  // namespace opx::cpu
