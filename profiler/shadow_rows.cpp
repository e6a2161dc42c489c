#include "profiler/shadow_rows.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "support/json.hpp"
#include "support/process/lifetime.hpp"

namespace opx::profiler {

/// What a row has counted since the last reset.
struct ShadowCounts {
  std::int64_t calls = 0;
  /// This has the fewest digits and the greatest loss of any call.
  ShadowedCall worst{};
  std::optional<Diagnosis> diagnosis{};
  const ShadowRow* source = nullptr;
  std::optional<Disagreement> example{};
  double explained = 0;
  double example_digits = all_digits;
  /// This has the sums of all the calls, and the rest from the first that differed.
  Decisions decisions{};
  /// Only the row of a site, which has no caller, keeps this.
  Descent descent{};
};

struct ShadowRow {
  std::string file;
  int line = 0;
  std::string function;
  std::string op;
  DType dtype = DType::f32;
  Caller caller;
  /// The row of the same site that has no caller.
  ShadowRow* site = nullptr;
  ShadowCounts counts{};
};

namespace {

constexpr std::size_t most_shadow_callers = 4096;

struct BadResultCount {
  std::int64_t count = 0;
  BadResult latest{};
};

/// The culprit, the writer, the last sum, and the correct digits in tenths.
using BadResultKey = std::tuple<const ShadowRow*, const ShadowRow*, const ShadowRow*, long>;

BadResultKey key_of(const BadResult& result) {
  return {result.culprit, result.writer, result.last_sum, std::lround(10 * result.digits)};
}

bool converges(const ShadowRow* site) { return site != nullptr && site->counts.descent.has_converged(); }

LossCause cause_in(const ShadowCounts& counts) { return counts.diagnosis.value_or(Diagnosis()).cause; }

/// A value that shrinks until it leaves its dtype's range is lost all the same.
bool comes_of_residual(const BadResult& result) {
  return converges(result.last_sum) && cause_in(result.culprit->counts) != LossCause::underflow;
}

struct ShadowRows {
  /// Returns null if there is no such row.
  [[nodiscard]] ShadowRow* find(std::string_view op, const Site& site, DType dtype,
                                const Caller& caller) const {
    const auto found = rows.find(std::tuple<int, DType, const Caller&, std::string_view, std::string_view>(
        site.line, dtype, caller, op, site.file));
    return found != rows.end() ? found->second : nullptr;
  }

  ShadowRow& find_or_add(std::string_view op, const Site& site, DType dtype, const Caller& caller) {
    if (ShadowRow* const found = find(op, site, dtype, caller)) return *found;
    // A program may name a new region at each step, so regions are the first to be left out.
    if (rows.size() >= most_shadow_callers / 2 && !caller.regions.empty())
      return find_or_add(op, site, dtype, {caller.stack});
    const bool has_caller = caller != Caller();
    if (rows.size() >= most_shadow_callers && has_caller) return find_or_add(op, site, dtype, {});
    auto* const row = new ShadowRow{site.file, site.line, site.function, std::string(op), dtype, caller};
    row->site = has_caller ? &find_or_add(op, site, dtype, {}) : row;
    rows.try_emplace({row->line, dtype, caller, row->op, row->file}, row);
    return *row;
  }

  std::mutex mutex;
  /// No row is ever removed, since twins point at them. The key's texts are the row's own.
  std::map<std::tuple<int, DType, Caller, std::string_view, std::string_view>, ShadowRow*, std::less<>> rows;
  std::map<BadResultKey, BadResultCount> bad_results;
  /// The latest vector that has converged, for a check after its loop.
  Descent last_converged;
  std::uint64_t epoch = 1;
};

/// Bit i is set once there has been a `ShadowGap` of that number.
constinit std::atomic<unsigned> shadow_gaps{0};

const LockedAcrossFork<ShadowRows> shadow_rows_fork_lock;
[[maybe_unused]] const int shadow_child_handler = pthread_atfork(nullptr, nullptr, forget_shadow_rows);

/// A row as the report shows it. Stacks whose frames have the same names share one.
struct NamedShadowRow {
  const ShadowRow* row;
  ShadowCounts counts;
  BadResult bad_result{};
};

void add_decisions(Decisions& total, const Decisions& more) {
  const Decisions before = total;
  if (total.differing == 0) total = more;
  total.count = before.count + more.count;
  total.differing = before.differing + more.differing;
}

void keep_worse(BadResult& kept, const BadResult& other) {
  if (other.culprit != nullptr && (kept.culprit == nullptr || other.digits < kept.digits)) kept = other;
}

void add_named(NamedShadowRow& total, const NamedShadowRow& more) {
  ShadowCounts& counts = total.counts;
  const double digits = std::min(counts.worst.digits, more.counts.worst.digits);
  if (more.counts.worst.lost > counts.worst.lost) {
    counts.worst = more.counts.worst;
    counts.diagnosis = more.counts.diagnosis;
    counts.source = more.counts.source;
    counts.example = more.counts.example;
  }
  counts.worst.digits = digits;
  counts.calls += more.counts.calls;
  add_decisions(counts.decisions, more.counts.decisions);
  keep_worse(total.bad_result, more.bad_result);
}

std::vector<NamedShadowRow> copy_shadow_rows() {
  auto& all = process_wide<ShadowRows>();
  const std::lock_guard lock(all.mutex);
  std::map<const ShadowRow*, BadResult> worst_results;
  for (const auto& [key, bad] : all.bad_results) {
    if (!comes_of_residual(bad.latest)) keep_worse(worst_results[bad.latest.culprit], bad.latest);
  }
  std::vector<NamedShadowRow> copies;
  for (const auto& [key, row] : all.rows) {
    if (row->counts.calls == 0) continue;
    ShadowCounts& counts = copies.emplace_back(NamedShadowRow{row, row->counts, worst_results[row]}).counts;
    if (converges(counts.decisions.last_sum)) counts.decisions.differing = 0;
    if (converges(row->site) && cause_in(counts) == LossCause::cancellation &&
        worst_results[row].culprit == nullptr)
      counts.diagnosis->cause = LossCause::convergence;
  }
  return copies;
}

double in_hundredths(double digits) { return std::round(100 * digits) / 100; }

std::string shadow_place(const ShadowRow& row) {
  return fmt::format("{} at {}:{}", row.op, row.file.substr(row.file.rfind('/') + 1), row.line);
}

/// The numbers are text, since JSON has no NaN or Inf.
void put_example(OrderedJson& json, const Disagreement& example) {
  json["value"] = fmt::format("{:.8g}", example.value);
  json["twin"] = fmt::format("{:.8g}", example.twin);
}

void put_losses(OrderedJson& json, const NamedShadowRow& named) {
  static constexpr std::array causes{"",           "rounding",  "cancellation", "absorption",    "narrow sum",
                                     "overflow",   "underflow", "conditioning", "amplification", "inherited",
                                     "convergence"};
  const ShadowCounts& counts = named.counts;
  const ShadowedCall& worst = counts.worst;
  json["digits"] = in_hundredths(worst.digits);
  json["lost"] = in_hundredths(std::max(worst.lost, named.bad_result.lost));
  json["narrowest"] = to_string(worst.narrowest);
  if (counts.diagnosis) {
    json["cause"] = causes[static_cast<std::size_t>(counts.diagnosis->cause)];
    if (counts.diagnosis->own_digits < all_digits)
      json["own_digits"] = in_hundredths(counts.diagnosis->own_digits);
  }
  if (counts.source != nullptr) json["from"] = shadow_place(*counts.source);
  if (counts.example) put_example(json, *counts.example);
  if (named.bad_result.culprit == nullptr) return;
  json["result"] = shadow_place(*named.bad_result.writer);
  json["result_digits"] = in_hundredths(named.bad_result.digits);
}

void put_decisions(OrderedJson& json, const Decisions& decisions) {
  json["count"] = decisions.count;
  json["differing"] = decisions.differing;
  if (decisions.differing == 0) return;
  json["digits"] = in_hundredths(decisions.digits);
  if (decisions.source != nullptr) json["from"] = shadow_place(*decisions.source);
  put_example(json, decisions.example);
}

void put_shadow_notes(OrderedJson& report, bool has_rows) {
  static constexpr std::array notes{
      "shadow gives no twin to an array on a GPU. Run the program with OPX_DEVICE=cpu to check those ops.",
      "shadow follows each rank's own elements, and takes what comes from other ranks as exact.",
      "shadow had no memory for some twins, and took those arrays as exact.",
      "shadow had nothing to check: no op on the CPU computed in f32, f16, bf16 or c64."};
  for (std::size_t gap = 0; gap < notes.size() - (has_rows ? 1 : 0); ++gap) {
    if (((shadow_gaps >> gap) & 1U) != 0) report["notes"].push_back(notes[gap]);
  }
}

}  // namespace

ShadowSite find_shadow_site(std::string_view op, const Site& site, DType dtype, const Caller& caller) {
  auto& all = process_wide<ShadowRows>();
  const std::lock_guard lock(all.mutex);
  ShadowRow& row = all.find_or_add(op, site, dtype, caller);
  return {&row, row.site};
}

ShadowKnowledge record_shadowed(ShadowRow& row, const ShadowedCall& call) {
  auto& all = process_wide<ShadowRows>();
  const std::lock_guard lock(all.mutex);
  ShadowedCall& worst = row.counts.worst;
  if (row.counts.calls++ == 0 || call.digits < worst.digits) worst.narrowest = call.narrowest;
  worst.digits = std::min(worst.digits, call.digits);
  worst.lost = std::max(worst.lost, call.lost);
  if (call.iterate.elements > 0) {
    Descent& descent = row.site->counts.descent;
    if (call.lost >= 1) descent.take_over(all.last_converged, call.iterate);
    descent.add(call.iterate);
    if (descent.has_converged() && call.iterate.elements > 1) all.last_converged = descent;
  }
  return {row.counts.example_digits, row.counts.explained, cause_in(row.counts)};
}

void record_diagnosis(ShadowRow& row, const ShadowedCall& call, const Diagnosis& diagnosis,
                      const ShadowRow* source) {
  const std::lock_guard lock(process_wide<ShadowRows>().mutex);
  if (call.lost < row.counts.explained) return;
  row.counts.diagnosis = diagnosis;
  row.counts.source = source;
  row.counts.explained = call.lost;
}

void record_example(ShadowRow& row, const ShadowedCall& call, const Disagreement& example) {
  const std::lock_guard lock(process_wide<ShadowRows>().mutex);
  row.counts.example = example;
  row.counts.example_digits = call.digits;
}

void record_decisions(ShadowRow& row, const Decisions& decisions) {
  const std::lock_guard lock(process_wide<ShadowRows>().mutex);
  ++row.counts.calls;
  add_decisions(row.counts.decisions, decisions);
}

void count_bad_result(BadResult& result) {
  auto& all = process_wide<ShadowRows>();
  const std::lock_guard lock(all.mutex);
  result.epoch = all.epoch;
  BadResultCount& bad = all.bad_results[key_of(result)];
  ++bad.count;
  bad.latest = result;
}

void uncount_bad_result(const BadResult& result) {
  if (result.culprit == nullptr) return;
  auto& all = process_wide<ShadowRows>();
  const std::lock_guard lock(all.mutex);
  const auto found = all.bad_results.find(key_of(result));
  if (result.epoch == all.epoch && found != all.bad_results.end() && --found->second.count == 0)
    all.bad_results.erase(found);
}

void record_shadow_gap(ShadowGap gap) {
  const unsigned bit = 1U << static_cast<unsigned>(gap);
  if ((shadow_gaps.load(std::memory_order_relaxed) & bit) == 0) shadow_gaps |= bit;
}

bool has_shadow_rows() { return !copy_shadow_rows().empty(); }

void forget_shadow_rows() {
  auto& all = process_wide<ShadowRows>();
  const std::lock_guard lock(all.mutex);
  for (const auto& [key, row] : all.rows) row->counts = {};
  all.bad_results.clear();
  all.last_converged = {};
  ++all.epoch;
  shadow_gaps = 0;
}

void add_shadow_lists(OrderedJson& report, SourceLines& sources) {
  std::vector<std::pair<std::vector<std::string>, NamedShadowRow>> merged;
  std::map<std::string, std::size_t> places;
  const std::vector<NamedShadowRow> copies = copy_shadow_rows();
  // Opening the debug information takes milliseconds, so it is done once for all the stacks.
  CallStack addresses;
  for (const NamedShadowRow& named : copies)
    addresses.insert(addresses.end(), named.row->caller.stack.begin(), named.row->caller.stack.end());
  frame_names(addresses);
  for (const NamedShadowRow& named : copies) {
    const ShadowRow& row = *named.row;
    std::vector<std::string> frames = report_frames(row.caller);
    std::string identity = fmt::format("{}\n{}\n{}\n{}", row.file, row.line, row.op, to_string(row.dtype));
    for (const std::string& frame : frames) identity.append("\n").append(frame);
    for (const std::string& region : row.caller.regions) identity.append("\t").append(region);
    if (const auto [place, is_new] = places.try_emplace(identity, merged.size()); is_new) {
      merged.emplace_back(std::move(frames), named);
    } else {
      add_named(merged[place->second].second, named);
    }
  }
  put_shadow_notes(report, !merged.empty());
  for (const auto& [frames, named] : merged) {
    const ShadowRow& row = *named.row;
    const bool decides = named.counts.decisions.count > 0;
    OrderedJson& json = report[decides ? "decisions" : "shadow"].emplace_back();
    json["file"] = row.file;
    json["line"] = row.line;
    json["function"] = row.function;
    json["op"] = row.op;
    if (const std::string source = sources.at(row.file, row.line); !source.empty()) json["source"] = source;
    json["dtype"] = to_string(row.dtype);
    json["frames"] = frames;
    json["regions"] = row.caller.regions;
    json["calls"] = named.counts.calls;
    decides ? put_decisions(json, named.counts.decisions) : put_losses(json, named);
  }
}

}  // namespace opx::profiler
