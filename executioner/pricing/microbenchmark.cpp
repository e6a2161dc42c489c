#include "executioner/pricing/microbenchmark.hpp"

#include <algorithm>
#include <cmath>

#include "array/elements/convert.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"
#include "support/common/clock.hpp"

namespace opx {
namespace {

constexpr const char* microbenchmark_name = "timing";

void fill_with(double value, const Array& target) {
  Array number = allocate(target.dtype(), {}, Order::c, Device::cpu(), microbenchmark_name, {});
  convert_element(&value, DType::f64, state_of(number).address(), target.dtype());
  const Array resident = settle(std::move(number), target.device(), microbenchmark_name, {});
  on_behalf_of(microbenchmark_name, {}, [&] {
    if (!is_cpu(target.device())) bring_to_device(state_of(resident), {});
    copy_unobserved(resident, target);
  });
}

double time_calls(const std::function<void()>& microbenchmark, std::int64_t calls) {
  wait_for_queued(microbenchmark_name, {});
  const std::int64_t start = Clock::nanoseconds();
  for (std::int64_t call = 0; call < calls; ++call) microbenchmark();
  wait_for_queued(microbenchmark_name, {});
  return static_cast<double>(Clock::nanoseconds() - start) / static_cast<double>(calls);
}

}  // namespace

double bytes_spanned(const profiler::OperandSample& sample) {
  const Layout layout(sample.shape, sample.strides);
  return static_cast<double>(layout.highest - layout.lowest + 1) * static_cast<double>(size_of(sample.dtype));
}

Array synthetic_operand(const profiler::OperandSample& sample, Device device) {
  const Layout layout(sample.shape, sample.strides);
  const Array memory =
      allocate(sample.dtype, {layout.highest - layout.lowest + 1}, Order::c, device, microbenchmark_name, {});
  fill_with(1, memory);
  Array array = make_view(memory, layout, -layout.lowest);
  if (layout.rank() == 2 && layout.shape[0] == layout.shape[1] && dtypes::inexact.has(sample.dtype)) {
    const std::int64_t step = layout.strides[0] + layout.strides[1];
    if (step != 0) fill_with(2, make_view(array, {{layout.shape[0]}, {step}}));
  }
  return array;
}

std::function<void()> microbenchmark_of(const ReplayableCall& replayable, std::vector<Array> arrays,
                                        DType dtype, Device device) {
  Attributes options = replayable.options;
  if (replayable.has_out) {
    // Other ops would drive their operand out of range, and so onto another path.
    const bool stays_in_place = replayable.in_place && replayable.op->op_class == OpClass::pairwise;
    options["out"] = stays_in_place ? arrays[*replayable.in_place] : arrays.back();
    arrays.pop_back();
  }
  if (replayable.lacks_operand)
    arrays.push_back(synthetic_operand({.dtype = dtype, .shape = {}, .strides = {}}, device));
  return [name = replayable.op->name, arrays = std::move(arrays), options = std::move(options)] {
    execute(name, arrays, options);
  };
}

std::vector<double> time_in_turns(std::span<const std::function<void()>> microbenchmarks) {
  constexpr double turn_ns = 20e3;
  constexpr std::int64_t enough_ns = 50'000'000;
  constexpr std::size_t fewest_rounds = 3;
  constexpr std::size_t most_rounds = 9;
  std::vector<std::int64_t> calls;
  for (const auto& microbenchmark : microbenchmarks) {
    // The first call takes fresh pages, and may compile a kernel.
    const double first = time_calls(microbenchmark, 1);
    const double warm = first < 50 * turn_ns ? time_calls(microbenchmark, 1) : first;
    calls.push_back(1 + static_cast<std::int64_t>(turn_ns / std::max(warm, 1.0)));
  }
  std::vector<double> best(microbenchmarks.size(), HUGE_VAL);
  const std::int64_t deadline = Clock::nanoseconds() + enough_ns;
  for (std::size_t round = 0; round < most_rounds; ++round) {
    if (round >= fewest_rounds && Clock::nanoseconds() > deadline) break;
    for (std::size_t i = 0; i < microbenchmarks.size(); ++i)
      best[i] = std::clamp(time_calls(microbenchmarks[i], calls[i]), 1.0, best[i]);
  }
  return best;
}

}  // namespace opx
