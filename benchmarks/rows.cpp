#include "rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "layouts.hpp"

namespace bench {
namespace {

using Contenders = std::vector<Contender>;
using Times = std::vector<Series>;
using opx::Mode;

constexpr std::int64_t kibi = 1024;
constexpr std::int64_t mebi = kibi * kibi;

Contenders with_and_without_panic(const Problem& problem, const Field&) {
  return {opx_contender(problem, Mode::any_panic), opx_contender(problem, Mode::disabled)};
}

Contenders opx_and_numpy(const Problem& problem, const Field& field) {
  return {opx_contender(problem, Mode::disabled), peer_contender(problem, field.numpy)};
}

Contenders profiled_plain_and_numpy(const Problem& problem, const Field& field) {
  return {opx_contender(problem, Mode::all), opx_contender(problem, Mode::disabled),
          peer_contender(problem, field.numpy)};
}

Contender on_one_thread(const Problem& problem, Mode mode) {
  Contender alone = opx_contender(problem, mode);
  alone.name = "one thread";
  return alone;
}

template <bool diagnosed>
Contenders opx_and_peers(const Problem& problem, const Field& field) {
  const Mode mode = diagnosed ? Mode::all | Mode::any_panic : Mode::disabled;
  Contenders contenders{opx_contender(problem, mode, field.threads), eigen_contender(problem, field.threads),
                        peer_contender(problem, field.numpy), peer_contender(problem, field.torch),
                        machine_limit(problem, field.threads)};
  contenders[0].name = "opx";
  if (field.threads > 1) contenders.push_back(on_one_thread(problem, mode));
  return contenders;
}

Contenders opx_numpy_and_torch(const Problem& problem, const Field& field) {
  return {opx_contender(problem, Mode::disabled, field.threads), peer_contender(problem, field.numpy),
          peer_contender(problem, field.torch)};
}

Contenders threads_and_processes(const Problem& problem, const Field& field) {
  return {opx_contender(problem, Mode::disabled, field.threads), separate_processes(problem, field.threads)};
}

Contenders all_threads_and_one(const Problem& problem, const Field& field) {
  return {opx_contender(problem, Mode::disabled, field.threads), on_one_thread(problem, Mode::disabled)};
}

Contenders fused_and_unfused(const Problem& problem, const Field&) {
  Problem stepwise = problem;
  stepwise.job = &job_named(fmt::format("unfused {}", problem.job->name));
  Contender unfused = opx_contender(stepwise, Mode::disabled);
  unfused.name = "unfused";
  return {opx_contender(problem, Mode::disabled), unfused};
}

Contenders opx_and_eigen(const Problem& problem, const Field&) {
  return {opx_contender(problem, Mode::disabled), eigen_contender(problem, 1)};
}

Series first_over_second(const Times& times) { return times[0] / times[1]; }
Series second_over_first(const Times& times) { return times[1] / times[0]; }
Series added_over_third(const Times& times) { return (times[0] - times[1]) / times[2]; }

// The peer is chosen over the whole run: the best of three noisy times in each round would beat them all.
template <int peers>
Series peer_over_opx(const Times& times) {
  const auto faster = [](const Series& one, const Series& other) { return median(one) < median(other); };
  return *std::min_element(times.begin() + 1, times.begin() + 1 + peers, faster) / times[0];
}

std::string size_text(std::int64_t size) {
  if (size >= mebi) return fmt::format("{}M", size / mebi);
  return size >= kibi ? fmt::format("{}K", size / kibi) : std::to_string(size);
}

std::string time_text(double ns) {
  if (ns >= 1e6) return fmt::format("{:.2f} ms", ns / 1e6);
  return ns >= 1e3 ? fmt::format("{:.2f} µs", ns / 1e3) : fmt::format("{:.1f} ns", ns);
}

struct Entry {
  const char* job;
  std::int64_t size;
  int rounds;
};

Entry small(const char* job) { return {job, 64 * kibi, 200}; }
Entry large(const char* job) { return {job, 16 * mebi, 21}; }

class Rows {
 public:
  void add(const Measure& measure, const std::vector<Entry>& entries, bool on_all_cores = false) {
    for (const auto& [job, size, rounds] : entries) {
      rows.push_back(
          {fmt::format("{}{}/{}/{}", on_all_cores ? "threads/" : "", measure.name, job, size_text(size)),
           measure, &job_named(job), size, on_all_cores ? std::min(rounds, 21) : rounds, on_all_cores});
    }
  }

  void add_three_sizes(const Measure& measure, std::initializer_list<const char*> jobs) {
    for (const char* const job : jobs)
      add(measure, {{job, 64 * kibi, 300}, {job, mebi, 300}, {job, 16 * mebi, 60}});
  }

  /// benchmarks/publish.py holds the groups' means to their own targets.
  void add_race(bool on_all_cores) {
    const auto group = [&](const char* name, const std::vector<Entry>& entries, bool diagnosed = false) {
      add({name, "fastest peer / opx", diagnosed ? opx_and_peers<true> : opx_and_peers<false>,
           peer_over_opx<3>, Bound::at_least, diagnosed ? 1.5 : 0.95},
          entries, on_all_cores);
    };
    group("contiguous", {small("add"),
                         large("add"),
                         large("add_new"),
                         small("exp"),
                         small("log"),
                         small("tanh"),
                         small("sum"),
                         large("sum"),
                         large("var"),
                         large("argmax"),
                         large("count"),
                         large("add_f16"),
                         {"syrk", kibi, 21},
                         {"potrf", kibi, 21}});
    group("strided", {large("add_transposed"),
                      large("sum_axis0"),
                      large("sum_axis1"),
                      {"argmax_axis0", 16 * mebi, 9},
                      large("var_axis0"),
                      {"points_axis0", 4 * mebi, 21},
                      {"points_axis1", 4 * mebi, 21},
                      large("rank_five")});
    group("job", {{"outliers", mebi, 5}, large("softmax"), large("layer_norm"), {"k_means", 256 * kibi, 21}},
          true);
    if (!on_all_cores) group("other", {large("exp"), small("var")});
    // Eigen has none of these ops.
    add({"order", "faster peer / opx", opx_numpy_and_torch, peer_over_opx<2>, Bound::at_least, 1},
        {{"sort", 64 * kibi, 60},
         {"sort", 4 * mebi, 5},
         {"sort_rows", mebi, 21},
         {"argsort", mebi, 9},
         {"argsort_rows", mebi, 21},
         {"top_k", mebi, 21},
         {"top_k_rows", mebi, 21},
         {"scatter_add_rows", mebi, 41},
         {"scatter_add_few", mebi, 41},
         {"scatter_add_many", mebi, 41}},
        on_all_cores);
  }

  std::vector<Row> rows;
};

}  // namespace

std::vector<Row> all_rows() {
  Rows all;
  all.add_three_sizes(
      {"panic", "any_panic / disabled", with_and_without_panic, first_over_second, Bound::at_most, 1.03},
      {"add", "exp", "sum_axis0", "add_transposed"});
  all.add({"small", "opx / NumPy", opx_and_numpy, first_over_second, Bound::at_most, 0.2},
          {{"add", 16, 300}});
  all.add({"profile", "(all - disabled) / NumPy", profiled_plain_and_numpy, added_over_third, Bound::at_most,
           0.1},
          {{"add", 16, 300}});
  const auto layouts = [](const Problem& problem, const Field&) { return flagged_and_mended(problem); };
  all.add_three_sizes(
      {"price", "abs(lost_ns - saving) / flagged", layouts, error_of_price, Bound::at_most, 0.3},
      {"add_transposed", "exp", "sum"});
  all.add({"fused", "unfused / fused", fused_and_unfused, second_over_first, Bound::at_least, 2},
          {large("arithmetic"), large("activation")});
  all.add({"expression", "Eigen / fused", opx_and_eigen, second_over_first, Bound::at_least, 1},
          {large("arithmetic"), large("activation")});
  all.add_race(false);
  all.add_race(true);
  all.add({"scaling", "processes / opx", threads_and_processes, second_over_first, Bound::at_least, 0.9},
          {small("exp"),
           small("log"),
           small("tanh"),
           {"tanh", mebi, 21},
           {"syrk", kibi, 21},
           {"potrf", kibi, 21}},
          true);
  all.add({"turns", "one thread / opx", all_threads_and_one, second_over_first, Bound::at_least, 1},
          {{"alternate", 256 * kibi, 21}}, true);
  return all.rows;
}

void run_row(benchmark::State& state, const Row& row, const Field& field) {
  opx::set_threads(field.threads);
  const Problem problem{row.job->operands(row.size), row.job};
  const Contenders contenders = row.measure.contenders(problem, field);
  compare_results(problem, contenders);
  const Times times = race(state, contenders, field.threads);

  const Series ratio = row.measure.ratio(times);
  state.counters["ratio"] = median(ratio);
  state.counters["ratio_q1"] = quantile(ratio, 0.25);
  state.counters["ratio_q3"] = quantile(ratio, 0.75);
  std::vector<std::string> labels;
  labels.reserve(contenders.size());
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    state.counters[contenders[i].name] = median(times[i]);
    labels.push_back(fmt::format("{} {}", contenders[i].name, time_text(median(times[i]))));
  }
  state.SetLabel(fmt::format("{}", fmt::join(labels, ", ")));
}

}  // namespace bench
