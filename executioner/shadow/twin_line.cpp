#include "executioner/shadow/twin_line.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "opx/config.hpp"

namespace opx::shadow {
namespace {

constexpr std::int64_t line_tile_size = 256;

template <class T>
T* elements_of(const Array& array) {
  return reinterpret_cast<T*>(state_of(array).address());
}

}  // namespace

[[gnu::flatten]] bool TwinLine::describe(const Call& call, std::span<const Operand> operands,
                                         const Array& result) {
  const ArrayState& z = state_of(result);
  if (z.dtype != DType::f32 || !z.layout.dense_c) return false;
  formula_ = call.op->formula;
  result_ = elements_of<float>(result);
  size_ = z.layout.size;
  auto next = operands.begin();
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    LineInput& input = inputs_[i];
    if (const Scalar* const number = call.inputs[i].scalar)
      input.number = call.constant(*number, DType::f64, "").as<double>();
    if (call.inputs[i].array == nullptr) continue;
    const Operand& operand = *next++;
    const Layout& layout = layout_of(operand.best());
    if (layout.size == size_ && layout.dense_c) {
      if (operand.wide == nullptr) {
        input.exact = elements_of<float>(*operand.actual);
      } else {
        input.twins = elements_of<double>(*operand.wide);
      }
    } else if (layout.size == 1) {
      input.number = operand.wide == nullptr ? *elements_of<float>(*operand.actual)
                                             : *elements_of<double>(*operand.wide);
    } else {
      return false;
    }
  }
  return true;
}

void TwinLine::run_tile(double* wide, std::int64_t first, std::int64_t count) const {
  alignas(64) std::array<std::array<double, line_tile_size>, 2> tiles;
  const auto tile_of = [&](std::size_t place) {
    const auto& [exact, twins, number] = inputs_[place];
    if (exact != nullptr) cpu::widen_to_twins(exact + first, tiles[place].data(), count);
    return reinterpret_cast<const std::byte*>(exact != nullptr   ? tiles[place].data()
                                              : twins != nullptr ? twins + first
                                                                 : &number);
  };
  const auto repeats = [&](std::size_t place) {
    return inputs_[place].exact == nullptr && inputs_[place].twins == nullptr;
  };
  const std::byte* const x = tile_of(0);
  const bool is_square = inputs_[0].exact != nullptr && inputs_[0].exact == inputs_[1].exact;
  cpu::formula_kernel(formula_, DType::f64)({.x = x,
                                             .y = is_square ? x : tile_of(1),
                                             .z = reinterpret_cast<std::byte*>(wide + first),
                                             .count = count,
                                             .x_repeats = repeats(0),
                                             .y_repeats = repeats(1)});
}

[[gnu::noinline]] ResultTotals TwinLine::run_tiles(double* wide) const {
  // The parts don't depend on the number of threads, and so neither do the sums.
  constexpr std::int64_t part_size = cpu::Team::least_share;
  std::vector<ResultTotals> parts(static_cast<std::size_t>((size_ + part_size - 1) / part_size));
  const cpu::Team team(cpu::Team::worth(size_, threads()));
  team.for_each_range(std::ssize(parts), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin * part_size; first < std::min(end * part_size, size_);
         first += line_tile_size) {
      const std::int64_t count = std::min(line_tile_size, size_ - first);
      run_tile(wide, first, count);
      const float* const values = result_ + first;
      parts[first / part_size] += {cpu::twin_error_sums(values, wide + first, count, false),
                                   cpu::twin_checksum(reinterpret_cast<const std::byte*>(values),
                                                      count * sizeof(float), first * sizeof(float))};
    }
  });
  ResultTotals totals;
  for (const ResultTotals& part : parts) totals += part;
  return totals;
}

void TwinLine::run(const Array& wide, std::optional<ResultTotals>& totals) const {
  if (size_ <= line_tile_size) return run_tile(elements_of<double>(wide), 0, size_);
  totals = run_tiles(elements_of<double>(wide));
}

}  // namespace opx::shadow
