#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>

#include "backends/cpu/encoding/bitmap.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

template <class T>
void code_bitmap(const EncodingPlan& plan, T* x, std::uint32_t* words, int threads) {
  constexpr std::int64_t group = EncodingPlan::group;
  const std::int64_t whole_groups = plan.size / group;
  const std::int64_t rest = plan.size % group;
  // A NaN fails every comparison, so the padding gets no bit.
  std::array<T, group> last{};
  last.fill(NAN);
  std::copy_n(x + whole_groups * group, rest, last.begin());
  std::atomic<std::int64_t> taken = run_bitmap(plan, last.data(), words + whole_groups, 1);
  std::copy_n(last.begin(), rest, x + whole_groups * group);

  const Team team(Team::worth(plan.size, threads));
  team.for_each_range(whole_groups, [&](std::int64_t begin, std::int64_t end) {
    taken += run_bitmap(plan, x + begin * group, words + begin, end - begin);
  });
  if (plan.encodes()) *reinterpret_cast<std::int64_t*>(address_of(plan.count)) += taken;
}

template <class T>
void code_gradient(const EncodingPlan& plan, T* x, std::int32_t* words, int threads) {
  if (plan.is_bitmap()) return code_bitmap(plan, x, reinterpret_cast<std::uint32_t*>(words), threads);
  const auto step = static_cast<T>(plan.step);
  for (std::int64_t i = 0; i < plan.words; ++i) {
    if (plan.encodes()) {
      const std::int64_t position = reinterpret_cast<const std::int64_t*>(address_of(plan.positions))[i];
      words[i] = static_cast<std::int32_t>(x[position] < 0 ? -position - 1 : position + 1);
      x[position] -= std::copysign(step, x[position]);
    } else {
      x[std::abs(words[i]) - 1] += std::copysign(step, static_cast<T>(words[i]));
    }
  }
}

}  // namespace

template <>
Outcome run(const EncodingPlan& plan, const RunOptions& options) {
  auto* const message = reinterpret_cast<std::int32_t*>(address_of(plan.message));
  if (plan.encodes()) std::ranges::copy(plan.header, message);
  std::int32_t* const words = message + EncodingPlan::header_words;
  if (plan.x.dtype == DType::f32) {
    code_gradient(plan, reinterpret_cast<float*>(address_of(plan.x)), words, options.threads);
  } else {
    code_gradient(plan, reinterpret_cast<double*>(address_of(plan.x)), words, options.threads);
  }
  return {};
}

}  // namespace opx::cpu
