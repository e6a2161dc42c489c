// This file generates the device code of a fused plan's `Chain`.

#include "backends/cuda/fusion/source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "backends/cuda/runtime/compile/op_kernels.hpp"
#include "backends/cuda/runtime/kernels/arguments.hpp"
#include "support/process/lifetime.hpp"

namespace opx::cuda {
namespace {

/// A chain's definition, and the template arguments of its skeleton.
using ChainSource = std::pair<std::string, std::string>;

/// Gives each distinct source a number, which serves as its kernel's `variant`.
class ChainSources {
 public:
  std::uint32_t number_of(ChainSource source) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = numbers_.emplace(std::move(source), sources_.size());
    if (is_new) sources_.push_back(&entry->first);
    return entry->second;
  }

  const ChainSource& at(std::uint32_t number) {
    const std::lock_guard lock(mutex_);
    return *sources_[number];
  }

 private:
  std::mutex mutex_;
  std::map<ChainSource, std::uint32_t> numbers_;
  std::vector<const ChainSource*> sources_;
};

ChainSources& chain_sources() { return process_wide<ChainSources>(); }

std::string chain_definition(const KernelId& id) { return chain_sources().at(id.variant).first; }
std::string chain_arguments(const KernelId& id) { return chain_sources().at(id.variant).second; }

constexpr Skeleton fused_map_skeleton{"fused_map", "FusedMapArguments", chain_arguments, chain_definition};
constexpr Skeleton fused_reduce_skeleton{"fused_reduce", "FusedReduceArguments", chain_arguments,
                                         chain_definition};

std::string expression_of(const FusedValue& value, const FusedPlan& plan, std::vector<Constant>& numbers) {
  const char* const type = type_name(value.dtype);
  const std::size_t next_number = numbers.size();
  switch (value.kind) {
    case FusedValue::Kind::array: return fmt::format("a{}.values[i]", value.array);
    case FusedValue::Kind::cast: return fmt::format("convert<{}>(v{})", type, value.operands[0]);
    case FusedValue::Kind::number:
      numbers.push_back(value.number);
      return fmt::format("chain_number<{}>(chain, {})", type, next_number);
    default:
      const bool has_parameters = std::ranges::any_of(
          value.parameters, [](const Constant& parameter) { return parameter.bytes != Constant().bytes; });
      if (has_parameters) numbers.insert(numbers.end(), value.parameters.begin(), value.parameters.end());
      return fmt::format("chain_formula<{}, {}, {}>(chain, {}, v{})", formula_source(value.formula),
                         type_name(formula_input(value.formula, plan.values[value.operands[0]].dtype)), type,
                         has_parameters ? static_cast<int>(next_number) : -1,
                         fmt::join(value.operands, ", v"));
  }
}

/// The elements that don't exist may make a NaN or Inf, which must not count.
constexpr const char* chain_form = R"(namespace {{
struct Chain {{
  using Out = {0};
  static constexpr int array_bytes = {1};
  template <class AnyRun>
  static __forceinline__ auto at(const ChainArguments& chain, const AnyRun& run, bool& all_finite) {{
{2}    Values<Out, AnyRun::size> results;
#pragma unroll
    for (int i = 0; i < AnyRun::size; ++i) {{
      bool finite = true;
{3}      results.values[i] = v{4};
      all_finite &= finite || i >= run.count;
    }}
    return results;
  }}
}};
}}
)";

/// A chain with more values than this is bound by its arithmetic, so a second pack would only slow its
/// compile.
constexpr std::size_t most_values_for_two_packs = 32;

}  // namespace

FusedKernel fused_kernel(const FusedPlan& plan) {
  FusedKernel kernel{{plan.closing != nullptr ? &fused_reduce_skeleton : &fused_map_skeleton}, {}};
  const DType result = plan.values.back().dtype;
  std::int64_t widest = size_of(result);
  std::int64_t array_bytes = 0;
  std::string loads;
  for (std::size_t i = 0; i < plan.arrays.size(); ++i) {
    const DType dtype = plan.arrays[i].view.dtype;
    loads += fmt::format("    const auto a{0} = chain_array<{1}>(chain, {0}, run);\n", i, type_name(dtype));
    widest = std::max(widest, size_of(dtype));
    array_bytes += size_of(dtype);
  }
  std::string steps;
  for (std::size_t i = 0; i < plan.values.size(); ++i) {
    const FusedValue& value = plan.values[i];
    steps += fmt::format("      const auto v{} = {};\n", i, expression_of(value, plan, kernel.numbers));
    if (value.operands.empty()) continue;
    const std::size_t first = value.operands[0];
    const bool checks_input =
        value.kind == FusedValue::Kind::cast && hides_non_finite(plan.values[first].dtype, value.dtype);
    steps += fmt::format("      finite &= is_finite(v{});\n", checks_input ? first : i);
  }
  ChainSource source{
      fmt::format(chain_form, type_name(result), array_bytes, loads, steps, plan.values.size() - 1), "Chain"};
  if (const ReducePlan* const closing = plan.closing) {
    const KernelId alone =
        reduce_kernel(closing->reduction, closing->x.dtype, closing->compute, closing->summation);
    source.second += ", " + alone.skeleton->template_arguments(alone);
  } else {
    const std::int64_t width = pack_bytes / widest;
    const bool takes_one =
        2 * width * array_bytes > most_chain_bytes || plan.values.size() > most_values_for_two_packs;
    const int packs = takes_one ? 1 : packs_in_a_map_run(static_cast<int>(widest));
    source.second += fmt::format(", {}, {}", packs, width);
    kernel.thread_elements = packs * width;
  }
  kernel.id.variant = chain_sources().number_of(std::move(source));
  return kernel;
}

}  // namespace opx::cuda
