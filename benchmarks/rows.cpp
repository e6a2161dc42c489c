#include "rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "layouts.hpp"
#include "models.hpp"
#include "programs.hpp"

namespace bench {
namespace {

using Contenders = std::vector<Contender>;
using Times = std::vector<Series>;
using opx::Mode;

constexpr std::int64_t kibi = 1024;
constexpr std::int64_t mebi = kibi * kibi;

constexpr Mode diagnostics = Mode::all | Mode::any_panic;

Contenders joined(Contenders first, const Contenders& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Contenders python_peers(const Problem& problem, const Field& field,
                        std::initializer_list<const Peer*> peers) {
  field.exchange.write(problem);
  if (!problem.job->model.empty()) field.exchange.link("model", model_folder(problem.job->model));
  Contenders contenders;
  for (const Peer* const peer : peers) contenders.push_back(peer_contender(problem, *peer));
  return contenders;
}

Contender named_opx(const Problem& problem, Mode mode, const Field& field) {
  Contender contender = opx_contender(problem, mode, field.threads);
  contender.name = "opx";
  return contender;
}

Contenders with_and_without_panic(const Problem& problem, const Field& field) {
  return {opx_contender(problem, Mode::any_panic, field.threads),
          opx_contender(problem, Mode::disabled, field.threads)};
}

Contenders opx_and_numpy(const Problem& problem, const Field& field) {
  return joined({opx_contender(problem, Mode::disabled)}, python_peers(problem, field, {&field.numpy}));
}

Contenders profiled_plain_and_numpy(const Problem& problem, const Field& field) {
  return joined({opx_contender(problem, Mode::all)}, opx_and_numpy(problem, field));
}

Contender on_one_thread(const Problem& problem, Mode mode) {
  Contender alone = opx_contender(problem, mode);
  alone.name = "one thread";
  return alone;
}

template <Mode mode>
Contenders opx_and_eigen(const Problem& problem, const Field& field) {
  return {named_opx(problem, mode, field), eigen_contender(problem, field.threads)};
}

template <Mode mode>
Contenders opx_and_peers(const Problem& problem, const Field& field) {
  Contenders contenders =
      joined(opx_and_eigen<mode>(problem, field), python_peers(problem, field, {&field.numpy, &field.torch}));
  contenders.push_back(machine_limit(problem, field.threads));
  if (field.threads > 1) contenders.push_back(on_one_thread(problem, mode));
  return contenders;
}

Contenders opx_numpy_and_torch(const Problem& problem, const Field& field) {
  return joined({opx_contender(problem, Mode::disabled, field.threads)},
                python_peers(problem, field, {&field.numpy, &field.torch}));
}

Contenders opx_and_onnx_runtime(const Problem& problem, const Field& field) {
  field.exchange.link("onnx_model", model_folder("encoder-onnx"));
  Contenders contenders =
      joined({named_opx(problem, diagnostics, field)}, python_peers(problem, field, {&field.onnx_runtime}));
  contenders[1].is_peer = false;  // The targets name it, so it runs in every round.
  return contenders;
}

Contenders encoder_and_peers(const Problem& problem, const Field& field) {
  Contenders contenders = opx_and_onnx_runtime(problem, field);
  contenders.push_back(peer_contender(problem, field.torch));
  contenders.push_back(gemm_limit(encoder_flops(problem), field.threads));
  return contenders;
}

Contenders decoder_and_peers(const Problem& problem, const Field& field) {
  return joined(
      {named_opx(problem, diagnostics, field), reading_limit(decoder_weights(problem), field.threads)},
      python_peers(problem, field, {&field.torch}));
}

Contenders opx_and_torch(const Problem& problem, const Field& field) {
  return joined({named_opx(problem, diagnostics, field)}, python_peers(problem, field, {&field.torch}));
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
  /// This ends the row's name, in place of the size.
  const char* label = nullptr;
};

Entry small(const char* job) { return {job, 64 * kibi, 101}; }
Entry large(const char* job) { return {job, 16 * mebi, 21}; }

class Rows {
 public:
  void add(const Measure& measure, const std::vector<Entry>& entries, bool on_all_cores = false) {
    for (const auto& [job, size, rounds, label] : entries) {
      rows.push_back({fmt::format("{}{}/{}/{}", on_all_cores ? "threads/" : "", measure.name, job,
                                  label == nullptr ? size_text(size) : label),
                      measure, &job_named(job), size, on_all_cores ? std::min(rounds, 21) : rounds,
                      on_all_cores});
    }
  }

  void add_three_sizes(const Measure& measure, std::initializer_list<const char*> jobs) {
    for (const char* const job : jobs)
      add(measure, {{job, 64 * kibi, 150}, {job, mebi, 150}, {job, 16 * mebi, 31}});
  }

  void add_programs(bool on_all_cores) {
    const auto sentences = [](const char* job, int rounds = 7) -> std::vector<Entry> {
      return {{job, 16, 31, "1x16"}, {job, 128, rounds, "8x128"}, {job, 512, rounds, "1x512"}};
    };
    const auto token = [](const char* job, int bits) -> Entry { return {job, bits, 21, "token"}; };
    const Entry one_target{"kalman", 1, 101, "1"};
    const Entry many_targets{"kalman_batch", 1000, 9, "1000"};
    const auto speed = [&](const char* text, auto contenders, auto ratio, double target,
                           const std::vector<Entry>& entries, double share_of_limit = 0) {
      add({"program", text, contenders, ratio, Bound::at_least, target, share_of_limit}, entries,
          on_all_cores);
    };
    speed("ONNX Runtime / opx", encoder_and_peers, second_over_first, 1.1, sentences("encoder"), 0.9);
    speed("ONNX Runtime / opx", opx_and_onnx_runtime, second_over_first, 0.9, sentences("plain_encoder"));
    speed("limit / opx", decoder_and_peers, second_over_first, 0.9, {token("decoder", 32)});
    speed("limit / opx", decoder_and_peers, second_over_first, 0.8, {token("decoder_bf16", 16)});
    speed("PyTorch / opx", opx_and_torch, second_over_first, 1, {token("plain_decoder", 32)});
    speed("Eigen / opx", opx_and_eigen<Mode::disabled>, second_over_first, 0.5, {one_target});
    speed("Eigen / opx", opx_and_eigen<diagnostics>, second_over_first, 1, {many_targets});

    const auto panic = [&](double target, const std::vector<Entry>& entries) {
      add({"program_panic", "any_panic / disabled", with_and_without_panic, first_over_second, Bound::at_most,
           target},
          entries, on_all_cores);
    };
    panic(1.03, sentences("encoder", 11));
    panic(1.03, sentences("plain_encoder", 11));
    panic(1.03, {token("decoder", 32), token("decoder_bf16", 16), token("plain_decoder", 32), many_targets});
    panic(1.1, {one_target});
  }

  /// benchmarks/publish.py holds the groups' means to their own targets.
  void add_race(bool on_all_cores) {
    const auto group = [&](const char* name, double target, const std::vector<Entry>& entries,
                           bool diagnosed = false) {
      add({name, "fastest peer / opx", diagnosed ? opx_and_peers<diagnostics> : opx_and_peers<Mode::disabled>,
           peer_over_opx<3>, Bound::at_least, target},
          entries, on_all_cores);
    };
    group("contiguous", 0.95,
          {small("add"),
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
    group("strided", 1,
          {large("add_transposed"),
           large("sum_axis0"),
           large("sum_axis1"),
           large("argmax_axis0"),
           large("var_axis0"),
           {"points_axis0", 4 * mebi, 21},
           {"points_axis1", 4 * mebi, 21},
           large("rank_five")});
    group("job", 1.1,
          {{"outliers", mebi, 5}, large("softmax"), large("layer_norm"), {"k_means", 256 * kibi, 21}}, true);
    if (!on_all_cores) group("other", 0.95, {large("exp"), small("var")});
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

/// Sets both errors beside a row in `f32` that a peer wins, since the peer may be the less accurate.
std::string note_errors(benchmark::State& state, const Problem& problem, const Contenders& contenders,
                        const Times& times) {
  if (problem.job->tolerance == 0 || problem.x.dtype() != opx::DType::f32) return {};
  std::size_t winner = 0;
  for (std::size_t i = 1; i < contenders.size(); ++i) {
    if (contenders[i].is_peer && median(times[i]) < median(times[winner])) winner = i;
  }
  if (winner == 0) return {};
  const auto [own, peers] = errors_beside_f64(problem, contenders[0], contenders[winner]);
  state.counters["opx_error"] = own;
  state.counters["peer_error"] = peers;
  return fmt::format("; errors: opx {:.1e}, {} {:.1e}", own, contenders[winner].name, peers);
}

bool is_met(const Measure& measure, const benchmark::UserCounters& counters) {
  const double ratio = counters.at("ratio");
  if (measure.bound == Bound::at_most) return ratio <= measure.target;
  return ratio >= measure.target ||
         (measure.share_of_limit > 0 && counters.at("limit_share") >= measure.share_of_limit);
}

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
  all.add(
      {"expression", "Eigen / fused", opx_and_eigen<Mode::disabled>, second_over_first, Bound::at_least, 1},
      {large("arithmetic"), large("activation")});
  all.add_race(false);
  all.add_programs(false);
  all.add_race(true);
  all.add_programs(true);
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

void run_row(benchmark::State& state, const Row& row, const Field& field) try {
  opx::set_threads(field.threads);
  if (!row.job->model.empty()) model_folder(row.job->model);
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
    const std::string& name = contenders[i].name;
    const double ns = median(times[i]) / row.job->steps;
    state.counters[name] = ns;
    labels.push_back(fmt::format("{} {}", name, time_text(ns)));
    if (name != "limit") continue;
    const double share = median(times[i] / times[0]);
    state.counters["limit_share"] = share;
    labels.back() += fmt::format(" ({:.0f}%)", 100 * share);
  }
  state.counters["target"] = row.measure.target;
  state.counters["met"] = is_met(row.measure, state.counters) ? 1 : 0;
  const std::string errors = note_errors(state, problem, contenders, times);
  state.SetLabel(fmt::format("{}{}", fmt::join(labels, ", "), errors));
} catch (const MissingModel& missing) {
  state.SetLabel(missing.what());
  while (state.KeepRunning()) continue;
}

}  // namespace bench
