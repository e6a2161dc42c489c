// Measures what the mode `all`, with its sampled callers, costs the encoder in time and in memory.

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "../../examples/encoder.hpp"

namespace {

using example::Encoder;
using opx::Array, opx::Mode;

Array token_ids(const opx::Dims& shape) { return opx::randint(shape, {.low = 1000, .high = 20000}); }

double pass_ms(const Encoder& encoder, const Array& ids, Mode mode) {
  const opx::ModeScope scope(mode);
  const auto start = std::chrono::steady_clock::now();
  encoder.forward(ids);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// Prints the median ratio of pairs of passes, and returns whether it is within 2%.
bool measure_time(const Encoder& encoder, const opx::Dims& shape, std::size_t pairs) {
  const Array ids = token_ids(shape);
  pass_ms(encoder, ids, Mode::disabled);
  opx::profiler::reset();
  std::vector<double> times;
  std::vector<double> costs;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    const bool recorded_first = pair % 2 == 0;
    const double first = pass_ms(encoder, ids, recorded_first ? Mode::all : Mode::disabled);
    const double second = pass_ms(encoder, ids, recorded_first ? Mode::disabled : Mode::all);
    times.push_back(recorded_first ? second : first);
    costs.push_back(100 * ((recorded_first ? first : second) / times.back() - 1));
  }
  std::ranges::sort(times);
  std::ranges::sort(costs);
  // The sign test puts the true median within this many places of the middle, with 95% confidence.
  const auto margin = static_cast<std::size_t>(std::sqrt(static_cast<double>(pairs)));
  fmt::print("| {} x {} | {:.1f} | {:.1f}% | {:.1f}% to {:.1f}% |\n", shape[0], shape[1], times[pairs / 2],
             costs[pairs / 2], costs[pairs / 2 - margin], costs[pairs / 2 + margin]);
  return costs[pairs / 2] <= 2;
}

/// Returns the KiB that `malloc` has handed out, which shows a smaller leak than the resident size would.
double allocated_kib() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1024;
}

/// Returns whether a run ten times as long holds no more memory, to within a few pages.
bool measure_memory(const Encoder& encoder) {
  constexpr int passes = 100;
  const Array ids = token_ids({1, 16});
  pass_ms(encoder, ids, Mode::disabled);
  const double unrecorded = allocated_kib();
  std::vector<double> held;
  held.reserve(10);
  while (held.size() < 10) {
    for (int pass = 0; pass < passes; ++pass) pass_ms(encoder, ids, Mode::all);
    held.push_back(allocated_kib() - unrecorded);
  }
  fmt::print("The profile holds {:.0f} KiB after {} passes, and {:.0f} KiB after {}.\n\n", held.front(),
             passes, held.back(), 10 * passes);
  return held.back() <= held.front() + 16;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: opx_profiler_cost ENCODER_FOLDER");
  const Encoder encoder{opx::load_all(std::filesystem::path(argv[1]) / "model.safetensors")};
  bool are_met = measure_memory(encoder);
  fmt::print("| tokens | pass, ms | cost of `all` | 95% interval |\n|---|---|---|---|\n");
  are_met = measure_time(encoder, {1, 16}, 601) && are_met;
  are_met = measure_time(encoder, {8, 128}, 41) && are_met;
  are_met = measure_time(encoder, {1, 512}, 61) && are_met;
  return are_met ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "opx_profiler_cost: {}\n", error.what());
  return 2;
}
