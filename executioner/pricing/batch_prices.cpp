#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "executioner/device/devices.hpp"
#include "executioner/pricing/rewrite_prices.hpp"
#include "opx/opx.hpp"

namespace opx::pricing {
namespace {

constexpr std::int64_t most_tiny_bytes = 4096;
constexpr double fewest_tiny_calls = 1000;
constexpr std::int64_t batch_items = 256;

using Operands = std::vector<Array>;
/// Finding an op by its name would take longer than a tiny call does.
using DirectCall = Array (*)(const Operands& operands);

Array elementwise_stand_in(const Operands& x) { return add(x.front(), x.back()); }
Array reduction_stand_in(const Operands& x) { return sum(x[0], {.axes = {-1}}); }

/// Returns null for an op that takes no batch. A tiny call's time is nearly all overhead, which is much the
/// same for all elementwise ops, and for all reductions.
DirectCall direct_call_for(const std::string& name) {
  static constexpr std::array<std::pair<std::string_view, DirectCall>, 7> routines{{
      {"linalg.gemm", [](const Operands& x) { return linalg::gemm(x[0], x[1]); }},
      {"linalg.potrf", [](const Operands& x) { return linalg::potrf(x[0]); }},
      {"linalg.potrs", [](const Operands& x) { return linalg::potrs(x[0], x[1]); }},
      {"linalg.trsm", [](const Operands& x) { return linalg::trsm(x[0], x[1]); }},
      {"linalg.solve", [](const Operands& x) { return linalg::solve(x[0], x[1]); }},
      {"linalg.inverse", [](const Operands& x) { return linalg::inverse(x[0]); }},
      {"linalg.det", [](const Operands& x) { return linalg::det(x[0]); }},
  }};
  for (const auto& [routine, call] : routines) {
    if (routine == name) return call;
  }
  const Op* const op = find_op(name);
  if (op == nullptr || !op->can_be_fused) return nullptr;
  if (op->op_class == OpClass::transform || op->op_class == OpClass::pairwise) return elementwise_stand_in;
  return op->op_class == OpClass::reduce ? reduction_stand_in : nullptr;
}

/// The tiny calls of one site that had the same penalties.
struct TinyCalls {
  const profiler::SiteKey* site;
  const profiler::LayoutTotals* calls;
  DirectCall call;
};

struct TinyFunction {
  std::vector<TinyCalls> sites;
  double calls = 0;
  double ns = 0;
};

/// Returns the functions that have made many tiny calls. The slowest come first, and so do their busiest
/// sites.
std::vector<TinyFunction> tiny_functions(const profiler::Totals& totals, const Budget& budget) {
  std::map<std::pair<std::string, std::string>, TinyFunction> by_name;
  for (const auto& [key, site] : totals.sites) {
    for (const auto& [kind, calls] : site.layouts) {
      // A loop over single elements is a finding of its own.
      if (calls.calls < batch_items / 4 || calls.bytes / calls.calls > most_tiny_bytes ||
          calls.sample.arrays.size() < 2 || !is_cpu(calls.sample.device) || totals.elements.contains(key))
        continue;
      const DirectCall call = direct_call_for(key.op);
      if (call == nullptr) continue;
      TinyFunction& function = by_name[{key.file, site.function}];
      function.sites.push_back({&key, &calls, call});
      function.calls += static_cast<double>(calls.calls);
      function.ns += calls.working_ns();
    }
  }
  std::vector<TinyFunction> found;
  for (auto& [name, function] : by_name) {
    if (function.calls < fewest_tiny_calls || !budget.matters(function.ns)) continue;
    std::ranges::stable_sort(function.sites, std::greater(),
                             [](const TinyCalls& each) { return each.calls->calls; });
    found.push_back(std::move(function));
  }
  std::ranges::stable_sort(found, std::greater(), &TinyFunction::ns);
  return found;
}

/// A site's operands for one call, and for a batch.
struct BatchedCall {
  explicit BatchedCall(const TinyCalls& tiny) : call(tiny.call) {
    const Samples& arrays = tiny.calls->sample.arrays;
    std::size_t rank = 0;
    for (const profiler::OperandSample& input : std::span(arrays).first(arrays.size() - 1)) {
      single.push_back(synthetic_operand(input, Device::cpu()));
      rank = std::max(rank, input.shape.size());
    }
    for (Array item : single) {
      Dims shape{batch_items};
      // A routine takes a batch of vectors as columns.
      if (tiny.site->op.starts_with("linalg.") && item.rank() == 1) item = item.expand_dims(-1);
      for (std::size_t axis = item.shape().size(); axis < rank; ++axis) shape.push_back(1);
      for (const std::int64_t extent : item.shape()) shape.push_back(extent);
      stacked.push_back(item.broadcast_to(shape).copy());
    }
  }

  DirectCall call;
  Operands single;
  Operands stacked;
};

/// Returns the sites in turn, each about as often as its share of the calls. One op in a loop of its own
/// would run faster than it does among others.
std::vector<const TinyCalls*> mix_of(const TinyFunction& function) {
  constexpr std::int64_t turns = 4;
  constexpr std::size_t most_sites = 32;
  const std::span sites = std::span(function.sites).first(std::min(function.sites.size(), most_sites));
  std::vector<const TinyCalls*> mix;
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    for (const TinyCalls& tiny : sites) {
      if (2 * turns * tiny.calls->calls > (2 * turn + 1) * sites[0].calls->calls) mix.push_back(&tiny);
    }
  }
  return mix;
}

/// Returns the saving for an average call.
Saving time_batch(const std::vector<const TinyCalls*>& mix, double budget_ns) {
  std::vector<BatchedCall> calls;
  calls.reserve(mix.size());
  for (const TinyCalls* const tiny : mix) calls.emplace_back(*tiny);
  const auto one_by_one = [&] {
    for (std::int64_t item = 0; item < batch_items; ++item) {
      for (const BatchedCall& each : calls) each.call(each.single);
    }
  };
  const auto together = [&] {
    for (const BatchedCall& each : calls) each.call(each.stacked);
  };
  Saving each;
  each.add(saving_of(one_by_one, together, Device::cpu(), budget_ns),
           1 / static_cast<double>(batch_items * calls.size()));
  return each;
}

std::string batch_advice(const TinyFunction& function) {
  const auto [first, last] =
      std::ranges::minmax(function.sites, {}, [](const TinyCalls& each) { return each.site->line; });
  return fmt::format(
      "If {} on independent problems, stack those along a leading axis and run them as one batch.",
      first.site->line == last.site->line
          ? "this line works"
          : fmt::format("lines {} to {} work", first.site->line, last.site->line));
}

}  // namespace

bool has_tiny_calls(const profiler::Totals& totals, const Budget& budget) {
  return !tiny_functions(totals, budget).empty();
}

std::vector<profiler::Rewrite> batch_rewrites(const profiler::Totals& totals, const Budget& budget) {
  std::vector<profiler::Rewrite> rewrites;
  for (const TinyFunction& function : tiny_functions(totals, budget)) {
    const std::vector<const TinyCalls*> mix = mix_of(function);
    std::string key;
    for (const TinyCalls* const tiny : mix) key += signature_of(tiny->site->op, tiny->calls->sample.arrays);
    const std::optional<Saving> each =
        kept_saving(key, budget, [&] { return time_batch(mix, budget.for_calls_of(function.ns) / 2); });
    Saving saving;
    if (each) saving.add_at_most(*each, function.calls, function.ns);
    if (saving.is_sure()) {
      rewrites.push_back(
          {*function.sites[0].site, "batch", batch_advice(function), function.calls, function.ns, saving.ns});
    }
  }
  return rewrites;
}

}  // namespace opx::pricing
