#include <cmath>

#include "backends/plans/layers.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/neural/layer_checks.hpp"

namespace opx {
namespace layers {
namespace {

constexpr std::array norm_rows{
    Op{.name = "layer_norm",
       .op_class = OpClass::neural,
       .dtypes = dtypes::floats,
       .by_name = calling<layer_norm>,
       .summary = "(x - mean) / sqrt(variance + epsilon) * gain + bias, over the last axis",
       .causes = {.nan = "0 / 0: a constant row, with an epsilon of 0"},
       .sharding = Sharding::by_item,
       .items = {.ranks = {1}}},
    Op{.name = "rms_norm",
       .op_class = OpClass::neural,
       .dtypes = dtypes::floats,
       .by_name = calling<rms_norm>,
       .summary = "x / sqrt(mean(x * x) + epsilon) * gain, over the last axis",
       .causes = {.nan = "0 / 0: a row of zeros, with an epsilon of 0",
                  .nan_from_inf = "inf / inf, or 0 * inf"},
       .sharding = Sharding::by_item,
       .items = {.ranks = {1}}},
};

const OpFamily norm_family(norm_rows);

NormPlan plan_norm(const Array& x, const Array& gain, const Array& bias, const Array& z) {
  NormPlan plan;
  const std::int64_t columns = x.shape()[-1];
  const auto take = [&](Slot slot, View& view, const Array& array) {
    if (!array.has_value()) return;
    point_at(view, state_of(array));
    plan.along.strides[slot] = array.strides()[-1];
  };
  plan.along = {columns, {}, 1};
  take(x_slot, plan.x, x);
  take(y_slot, plan.gain, gain);
  take(w_slot, plan.bias, bias);
  take(z_slot, plan.z, z);
  for (std::size_t axis = x.shape().size() - 1; axis-- > 0;)
    plan.rows.add({x.shape()[axis], {x.strides()[axis], 0, 0, z.strides()[axis]}, plan.rows.size * columns});
  sort_and_merge(plan.rows, z_slot, true);
  return plan;
}

/// An f32 x takes a gain and a bias of 16 bits too, as a checkpoint may have them.
void admit_norm_option(Execution& execution, Slot slot, const Array& option, const char* name) {
  const bool is_narrower =
      option.has_value() && execution.dtype() == DType::f32 && dtypes::halves.has(option.dtype());
  execution.admit_option(slot, option, is_narrower ? option.dtype() : execution.dtype(), name);
}

/// Returns the option on the op's device and in its dtype, or a handle to nothing if it wasn't given.
Array widened_norm_option(Execution& execution, const Array& option) {
  Array resident = resident_option(execution, option);
  if (!resident.has_value() || resident.dtype() == execution.dtype()) return resident;
  return dense_copy(execution, resident, execution.dtype());
}

void run_norm(Execution& execution, const Array& given_gain, const Array& given_bias,
              const Scalar& given_epsilon, bool centres) {
  const Call& call = execution.call();
  const Array& given = *call.inputs[0].array;
  admit_norm_option(execution, y_slot, given_gain, "gain");
  admit_norm_option(execution, w_slot, given_bias, "bias");
  if (given.rank() == 0)
    call.refuse<ShapeError>("x has rank 0, so it has no last axis to normalise. Give it one with reshape.");
  require_vector(call, given_gain, "gain", given.shape()[-1], "position along x's last axis");
  require_vector(call, given_bias, "bias", given.shape()[-1], "position along x's last axis");
  const auto epsilon = call.constant(given_epsilon, DType::f64, "epsilon").as<double>();
  if (!(epsilon >= 0 && std::isfinite(epsilon)))
    call.refuse<ConfigError>("epsilon is {}. Pass a finite number from 0.", to_string(given_epsilon));

  const Array& z = execution.prepare(execution.dtype(), given.shape());
  const Array x = execution.resident(given);
  const Array gain = widened_norm_option(execution, given_gain);
  const Array bias = widened_norm_option(execution, given_bias);
  const bool clashes =
      overlaps_any(z, {&gain, &bias}) || (may_overlap(x, z) && !same_elements(state_of(x), state_of(z)));
  write_clear(execution, z, clashes, [&](const Array& target) {
    NormPlan plan = plan_norm(x, gain, bias, target);
    plan.centres = centres;
    plan.epsilon = epsilon;
    execution.run(plan);
  });
}

/// The short path takes a dense x, with a dense gain and bias of its own dtype.
[[gnu::hot]] bool try_short_norm(ShortCall& call, const Array& gain, const Array& bias,
                                 const Scalar& given_epsilon, bool centres) {
  const ArrayState& x = *call.x();
  if (!x.layout.dense_c || x.layout.rank() == 0) return false;
  const std::int64_t columns = x.layout.shape.end()[-1];
  const std::optional<Constant> epsilon = to_constant(given_epsilon, DType::f64);
  if (!epsilon || !(epsilon->as<double>() >= 0 && std::isfinite(epsilon->as<double>()))) return false;
  NormPlan plan;
  const auto take = [&](View& view, const Array& option) {
    const ArrayState* const state = detail::ArrayAccess::state(option);
    if (state == nullptr) return true;
    if (!call.admits(*state)) return false;
    point_at(view, *state);
    return state->layout.rank() == 1 && state->layout.size == columns && state->layout.dense_c;
  };
  if (!take(plan.gain, gain) || !take(plan.bias, bias)) return false;
  const ArrayState* const z = call.prepare(x.dtype, x.layout.shape, x.layout.size);
  if (z == nullptr) return false;
  point_at(plan.x, x);
  point_at(plan.z, *z);
  plan.along = {columns, {1, gain.has_value() ? 1 : 0, bias.has_value() ? 1 : 0, 1}, 1};
  plan.rows.add({x.layout.size / columns, {columns, 0, 0, columns}, columns});
  plan.centres = centres;
  plan.epsilon = epsilon->as<double>();
  return !cpu::run(plan, {.watch = {call.watches(), call.watches()}}).findings.any();
}

template <class Options>
Array dispatch_norm(const Call& call, const Options& options, const Array& bias, bool centres) {
  const auto short_path = [&](ShortCall& short_call) {
    return try_short_norm(short_call, options.gain, bias, options.epsilon, centres);
  };
  return dispatch(call, options.out, ShortPath{short_path}, [&](const Call& general) {
    return dispatch(general, options, [&](Execution& execution) {
      run_norm(execution, options.gain, bias, options.epsilon, centres);
    });
  });
}

}  // namespace
}  // namespace layers

Array layer_norm(const Array& x, const LayerNormOptions& options, Site site) {
  return layers::dispatch_norm({&row(layers::norm_rows, "layer_norm"), site, {x}}, options, options.bias,
                               true);
}

Array rms_norm(const Array& x, const RmsNormOptions& options, Site site) {
  return layers::dispatch_norm({&row(layers::norm_rows, "rms_norm"), site, {x}}, options, Array(), false);
}

}  // namespace opx
