#include "rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "layouts.hpp"

namespace bench {
namespace {

using Contenders = std::vector<Contender>;
using Times = std::vector<Series>;
using opx::Mode;

constexpr std::int64_t kibi = 1024;
constexpr std::int64_t mebi = kibi * kibi;

Contenders with_and_without_panic(const Problem& problem, NumpyWorker&) {
  return {opx_contender(problem, Mode::any_panic), opx_contender(problem, Mode::disabled)};
}

Contenders opx_and_numpy(const Problem& problem, NumpyWorker& numpy) {
  return {opx_contender(problem, Mode::disabled), numpy_contender(problem, numpy)};
}

Contenders profiled_plain_and_numpy(const Problem& problem, NumpyWorker& numpy) {
  return {opx_contender(problem, Mode::all), opx_contender(problem, Mode::disabled),
          numpy_contender(problem, numpy)};
}

Contenders opx_and_peers(const Problem& problem, NumpyWorker& numpy) {
  return {opx_contender(problem, Mode::disabled), eigen_contender(problem), numpy_contender(problem, numpy)};
}

// Chosen over the whole run: the better of two noisy times in each round would beat both peers.
const Series& faster_peer(const Times& times) {
  return median(times[1]) < median(times[2]) ? times[1] : times[2];
}

Series first_over_second(const Times& times) { return times[0] / times[1]; }
Series added_over_third(const Times& times) { return (times[0] - times[1]) / times[2]; }
Series opx_over_peer(const Times& times) { return times[0] / faster_peer(times); }
Series peer_over_opx(const Times& times) { return faster_peer(times) / times[0]; }

std::string size_text(std::int64_t size) {
  if (size >= mebi) return fmt::format("{}M", size / mebi);
  return size >= kibi ? fmt::format("{}K", size / kibi) : std::to_string(size);
}

std::string time_text(double ns) {
  if (ns >= 1e6) return fmt::format("{:.2f} ms", ns / 1e6);
  return ns >= 1e3 ? fmt::format("{:.2f} µs", ns / 1e3) : fmt::format("{:.1f} ns", ns);
}

}  // namespace

std::vector<Row> all_rows() {
  const Measure panic{"panic",           "any_panic / disabled", with_and_without_panic,
                      first_over_second, Bound::at_most,         1.03};
  const Measure small{"small", "opx / NumPy", opx_and_numpy, first_over_second, Bound::at_most, 0.2};
  const Measure profile{
      "profile", "(all - disabled) / NumPy", profiled_plain_and_numpy, added_over_third, Bound::at_most, 0.1};
  const Measure contiguous{"contiguous",  "opx / faster peer",         opx_and_peers,
                           opx_over_peer, Bound::at_most_within_noise, 1};
  const Measure strided{"strided", "faster peer / opx", opx_and_peers, peer_over_opx, Bound::at_least, 3};
  const Measure price{
      "price", "abs(lost_ns - saving) / flagged", flagged_and_mended, error_of_price, Bound::at_most, 0.3};

  std::vector<Row> rows;
  const auto add_row = [&rows](const Measure& measure, Op op, std::int64_t size, int rounds) {
    const std::string name = fmt::format("{}/{}/{}", measure.name, to_string(op), size_text(size));
    rows.push_back({name, measure, op, size, rounds});
  };
  // Rounds are multiples of 6, the number of orders that three contenders can go in.
  const auto rounds_for = [](std::int64_t size) { return size > mebi ? 60 : 300; };

  for (const Op op : {Op::add, Op::exp, Op::sum_axis0, Op::add_transposed}) {
    for (const std::int64_t size : {64 * kibi, mebi, 16 * mebi}) add_row(panic, op, size, rounds_for(size));
  }
  add_row(small, Op::add, 16, rounds_for(16));
  add_row(profile, Op::add, 16, rounds_for(16));
  for (const Op op : {Op::add, Op::exp, Op::sum, Op::var}) {
    for (const std::int64_t size : {64 * kibi, 16 * mebi}) add_row(contiguous, op, size, rounds_for(size));
  }
  for (const Op op : {Op::add_transposed, Op::argmax_axis0}) add_row(strided, op, 16 * mebi, 18);
  for (const Op op : {Op::add_transposed, Op::exp, Op::sum}) {
    for (const std::int64_t size : {64 * kibi, mebi, 16 * mebi}) add_row(price, op, size, rounds_for(size));
  }
  return rows;
}

void run_row(benchmark::State& state, const Row& row, NumpyWorker& numpy) {
  const Problem problem = make_problem(row.op, row.size);
  const Contenders contenders = row.measure.contenders(problem, numpy);
  compare_results(problem, contenders);
  const Times times = race(state, contenders);

  const Series ratio = row.measure.ratio(times);
  state.counters["ratio"] = median(ratio);
  state.counters["ratio_q1"] = quantile(ratio, 0.25);
  state.counters["ratio_q3"] = quantile(ratio, 0.75);
  std::vector<std::string> labels;
  labels.reserve(contenders.size());
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    labels.push_back(fmt::format("{} {}", contenders[i].name, time_text(median(times[i]))));
  }
  state.SetLabel(fmt::format("{}", fmt::join(labels, ", ")));
}

}  // namespace bench
