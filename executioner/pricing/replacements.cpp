#include "executioner/pricing/replacements.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "opx/fuse.hpp"

namespace opx::pricing {
namespace {

using Values = std::vector<Array>;

/// A call of one op on a stretch's leaves.
struct OneOp {
  const char* op;
  const char* code;
  std::vector<std::size_t> operands;
  Attributes options{};
  std::vector<std::pair<const char*, std::size_t>> array_options{};
  /// `gemm` took the second operand with its last two axes swapped.
  bool swaps_second = false;

  [[nodiscard]] Array run(const Values& values) const {
    Values arrays;
    for (const std::size_t value : operands) arrays.push_back(values[value]);
    if (swaps_second) arrays[1] = arrays[1].swapaxes(-1, -2);
    Attributes all = options;
    for (const auto& [name, value] : array_options) all[name] = values[value];
    return execute(op, arrays, all).at(0);
  }

  [[nodiscard]] Replacement in_place_of(Stretch stretch) const {
    return {stretch, op, code, [call = *this](const Values& values, const Values& /*outs*/) {
              static_cast<void>(call.run(values));
            }};
  }
};

bool can_fuse(const Step& step) {
  const ReplayableCall& call = step.call;
  return call.op != nullptr && call.op->can_be_fused && step.arrays.size() > 1 && !call.lacks_operand &&
         call.array_options.empty();
}

bool has_one_output(const Dataflow& flow, Stretch stretch) {
  return flow.outputs_of(stretch).size() == 1 && !flow.views_its_results(stretch);
}

bool is_row_of(const profiler::OperandSample& row, const profiler::OperandSample& whole) {
  return row.shape.size() == 1 && !whole.shape.empty() && row.shape[0] == whole.shape[-1];
}

/// Returns the step's other input, if it has two and one is the result of the step before it.
std::optional<std::size_t> other_input(const Dataflow& flow, std::size_t step) {
  const std::vector<std::size_t>& inputs = flow.inputs_of(step);
  const std::size_t last = flow.result_of(step - 1);
  if (inputs.size() != 2 || (inputs[0] == last) == (inputs[1] == last)) return std::nullopt;
  return inputs[0] == last ? inputs[1] : inputs[0];
}

bool has_number(const Step& step, const char* option, const char* number) {
  const auto found = step.call.options.find(option);
  const Scalar* const value = found != step.call.options.end() ? found->second.get_if<Scalar>() : nullptr;
  return value != nullptr && to_string(*value) == number;
}

bool is_plain_gemm(const Dataflow& flow, std::size_t step) {
  return flow.is(step, "linalg.gemm") && has_number(flow.steps[step], "beta", "0") &&
         dtypes::floats.has(flow.steps[step].arrays[0].dtype);
}

std::optional<Replacement> linear_from(const Dataflow& flow, std::size_t first) {
  if (!flow.is(first + 1, "add") || !has_number(flow.steps[first], "alpha", "1")) return std::nullopt;
  const std::vector<std::size_t>& factors = flow.inputs_of(first);
  const std::optional<std::size_t> bias = other_input(flow, first + 1);
  if (!bias || flow.layout(factors[1]).shape.size() != 2 ||
      !is_row_of(flow.layout(*bias), flow.layout(flow.result_of(first))))
    return std::nullopt;
  return OneOp{"linear", "linear(a, b.transpose(), {.bias = bias})", factors, {}, {{"bias", *bias}}, true}
      .in_place_of({first, first + 2});
}

bool is_softmax_of_rows(const Dataflow& flow, std::size_t step) {
  if (!flow.is(step, "softmax")) return false;
  const Attributes& options = flow.steps[step].call.options;
  const auto found = options.find("axes");
  const Dims* const axes = found != options.end() ? found->second.get_if<Dims>() : nullptr;
  const auto last_axis = static_cast<std::int64_t>(flow.steps[step].arrays[0].shape.size()) - 1;
  return axes != nullptr && (*axes == Dims{-1} || *axes == Dims{last_axis});
}

std::optional<Replacement> attention_from(const Dataflow& flow, std::size_t first) {
  OneOp call{"attention", "attention(q, k, v)", flow.inputs_of(first), {}, {}, true};
  const auto reads_only_the_last = [&](std::size_t step) {
    return flow.inputs_of(step) == std::vector{flow.result_of(step - 1)};
  };
  std::size_t step = first + 1;
  if ((flow.is(step, "multiply") || flow.is(step, "divide")) && reads_only_the_last(step)) ++step;
  if (flow.is(step, "add") || flow.is(step, "where")) {
    const std::optional<std::size_t> mask = other_input(flow, step++);
    if (!mask) return std::nullopt;
    call.array_options = {{"mask", *mask}};
    call.code = "attention(q, k, v, {.mask = mask})";
  }
  if (!is_softmax_of_rows(flow, step) || !reads_only_the_last(step) || !is_plain_gemm(flow, step + 1) ||
      flow.inputs_of(step + 1)[0] != flow.result_of(step))
    return std::nullopt;
  call.operands.push_back(flow.inputs_of(step + 1)[1]);
  Replacement replacement = call.in_place_of({first, step + 2});
  if (!call.array_options.empty()) replacement.mask = call.array_options[0].second;
  return replacement;
}

/// Returns the ops that take x and these vectors.
std::vector<OneOp> row_ops_on(std::size_t x, const std::vector<std::size_t>& vectors) {
  if (vectors.size() == 2) {
    constexpr const char* code = "layer_norm(x, {.gain = gain, .bias = bias})";
    return {{"layer_norm", code, {x}, {}, {{"gain", vectors[0]}, {"bias", vectors[1]}}},
            {"layer_norm", code, {x}, {}, {{"gain", vectors[1]}, {"bias", vectors[0]}}}};
  }
  if (vectors.size() == 1) {
    return {{"layer_norm", "layer_norm(x, {.gain = gain})", {x}, {}, {{"gain", vectors[0]}}},
            {"rms_norm", "rms_norm(x, {.gain = gain})", {x}, {}, {{"gain", vectors[0]}}}};
  }
  return {{"gelu", "gelu(x)", {x}},
          {"gelu", "gelu(x, {.approximate = opx::Gelu::tanh})", {x}, {{"approximate", "tanh"}}},
          {"swish", "swish(x)", {x}},
          {"sigmoid", "sigmoid(x)", {x}},
          {"softmax", "softmax(x, {.axes = {-1}})", {x}, {{"axes", {-1}}}},
          {"log_softmax", "log_softmax(x, {.axes = {-1}})", {x}, {{"axes", {-1}}}},
          {"layer_norm", "layer_norm(x)", {x}},
          {"rms_norm", "rms_norm(x)", {x}}};
}

/// The bound tells the two forms of GELU apart, and a variance over n from one over n - 1.
bool agrees_closely(const Array& got, const Array& wanted) {
  if (got.shape() != wanted.shape() || got.dtype() != wanted.dtype()) return false;
  const auto greatest = [](const Array& array) { return execute("norm_max", {array}).at(0).item<double>(); };
  return greatest(execute("subtract", {got, wanted}).at(0)) <= 2e-5 * greatest(wanted);
}

std::optional<Replacement> row_op_for(const Dataflow& flow, Stretch stretch) try {
  constexpr std::int64_t longest_row = 1 << 16;
  const profiler::OperandSample& result = flow.layout(flow.result_of(stretch.end - 1));
  if (result.shape.empty() || !dtypes::floats.has(result.dtype)) return std::nullopt;
  std::optional<std::size_t> x;
  std::vector<std::size_t> vectors;
  for (const std::size_t leaf : flow.leaves_of(stretch)) {
    const profiler::OperandSample& layout = flow.layout(leaf);
    if (!x && layout.shape == result.shape) {
      x = leaf;
    } else if (is_row_of(layout, result) && vectors.size() < 2) {
      vectors.push_back(leaf);
    } else {
      return std::nullopt;
    }
  }
  if (!x) return std::nullopt;
  Values values(flow.layouts().size());
  for (const std::size_t leaf : flow.leaves_of(stretch)) {
    // Rows keep their length, since a formula may divide by it.
    Dims shape = flow.layout(leaf).shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = std::min(shape[axis], axis + 1 < shape.size() ? 2 : longest_row);
    values[leaf] =
        varied_operand({"", DType::f32, shape, dense_layout(shape, Order::c).strides}, -2, 4, leaf);
  }
  flow.run(stretch, values, nullptr);
  for (const OneOp& call : row_ops_on(*x, vectors)) {
    if (agrees_closely(values[flow.result_of(stretch.end - 1)], call.run(values)))
      return call.in_place_of(stretch);
  }
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

/// Whether this step and the next have come before in the stretch, as when a loop starts again.
bool starts_again(const OpSequence& steps, std::size_t first, std::size_t step) {
  for (std::size_t earlier = first; earlier < step; ++earlier) {
    if (is_same_call(steps[earlier], steps[step]) &&
        (step + 1 == steps.size() || is_same_call(steps[earlier + 1], steps[step + 1])))
      return true;
  }
  return false;
}

template <std::size_t count>
Replacement fusion_of(const Dataflow& flow, Stretch stretch, const std::vector<std::size_t>& outputs) {
  // The function has a fixed number of arguments, so the spare ones repeat a leaf.
  std::vector<std::size_t> leaves = flow.leaves_of(stretch);
  const std::size_t needed = leaves.size();
  leaves.resize(detail::most_fused_arguments, leaves.at(0));
  const auto trace = [&flow, stretch, leaves, needed, outputs](const auto&... arguments) {
    const std::array given{&arguments...};
    Values values(flow.layouts().size());
    for (std::size_t i = 0; i < needed; ++i) values[leaves[i]] = *given[i];
    flow.run(stretch, values, nullptr);
    std::array<Array, count> results;
    for (std::size_t i = 0; i < count; ++i) results[i] = values[flow.result_of(outputs[i])];
    return results;
  };
  const detail::FusedFunction fused(trace, std::make_index_sequence<detail::most_fused_arguments>());
  return {stretch, "fuse", "opx::fuse",
          [&flow, fused, leaves, outputs](const Values& values, const Values& outs) {
            std::array<Array, detail::most_fused_arguments> arguments;
            for (std::size_t i = 0; i < arguments.size(); ++i) arguments[i] = values[leaves[i]];
            std::array<Array, count> targets;
            std::array<Array, count> results;
            for (std::size_t i = 0; i < count; ++i) targets[i] = outs[flow.result_of(outputs[i])];
            fused.run(arguments, targets, results, {});
          }};
}

}  // namespace

Array varied_operand(const profiler::OperandSample& layout, double low, double high, std::size_t seed) {
  Array array = synthetic_operand(layout, Device::cpu());
  if (dtypes::floats.has(layout.dtype) && !overlaps_itself(layout_of(array)))
    execute("uniform", {},
            {{"shape", layout.shape}, {"low", low}, {"high", high}, {"seed", seed}, {"out", array}});
  return array;
}

std::optional<Replacement> neural_op_from(const Dataflow& flow, std::size_t first,
                                          const std::function<bool(Stretch)>& is_wanted) {
  constexpr std::size_t longest_formula = 14;
  if (is_plain_gemm(flow, first)) {
    std::optional<Replacement> found = attention_from(flow, first);
    if (!found) found = linear_from(flow, first);
    return found && has_one_output(flow, found->stretch) && is_wanted(found->stretch) ? found : std::nullopt;
  }
  Stretch stretch{first, first};
  while (stretch.end < flow.steps.size() && stretch.size() < longest_formula &&
         can_fuse(flow.steps[stretch.end]))
    ++stretch.end;
  for (; stretch.size() >= 2; --stretch.end) {
    if (!has_one_output(flow, stretch) || !is_wanted(stretch)) continue;
    if (std::optional<Replacement> found = row_op_for(flow, stretch)) return found;
  }
  return std::nullopt;
}

std::optional<Replacement> fusion_from(const Dataflow& flow, std::size_t first, std::size_t end,
                                       const std::vector<std::string>& functions) {
  constexpr std::size_t longest_chain = 64;
  Stretch stretch{first, first};
  for (; stretch.end < end && stretch.size() < longest_chain; ++stretch.end) {
    const Stretch longer{first, stretch.end + 1};
    if (!can_fuse(flow.steps[stretch.end]) || functions[stretch.end] != functions[first] ||
        starts_again(flow.steps, first, stretch.end) || flow.views_its_results(longer) ||
        flow.leaves_of(longer).size() > detail::most_fused_arguments)
      break;
  }
  for (std::size_t cut = first + 1; cut < stretch.end; ++cut) {
    if (!flow.is_linked_at(stretch, cut)) stretch.end = cut;
  }
  for (; stretch.size() >= 2; --stretch.end) {
    const std::vector<std::size_t> outputs = flow.outputs_of(stretch);
    if (outputs.size() == 1) return fusion_of<1>(flow, stretch, outputs);
    if (outputs.size() == 2) return fusion_of<2>(flow, stretch, outputs);
    if (outputs.size() == 3) return fusion_of<3>(flow, stretch, outputs);
  }
  return std::nullopt;
}

}  // namespace opx::pricing
