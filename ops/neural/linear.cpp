// `linear` is an unchecked product in the compute dtype, and then one checked pass for the bias, the
// activation and the rounding. The CPU first tries to fuse the two.

#include <algorithm>

#include "backends/cpu/neural/fused_layers.hpp"
#include "backends/plans/layers.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/neural/gemm_record.hpp"
#include "ops/neural/layer_checks.hpp"
#include "ops/neural/layer_products.hpp"

namespace opx {
namespace layers {
namespace {

constexpr std::array linear_rows{
    Op{.name = "linear",
       .op_class = OpClass::neural,
       .dtypes = dtypes::floats,
       .operands = {"x", "weight"},
       .own_dtype_mask = 0b10,
       .own_dtypes = dtypes::floats,
       .takes_mixed_orders = true,
       .needs_linalg_libraries = true,
       .by_name = calling<linear>,
       .summary = "activation(x * weight^T + bias), over x's last axis",
       .sharding = Sharding::by_item,
       .items = {.ranks = {1, Items::whole}}},
};

const OpFamily linear_family(linear_rows);

/// Up to this many rows of an f32 x, a GPU widens a 16-bit weight in registers.
constexpr std::int64_t most_rows_without_panels = 8;
/// A widened panel of this many elements fits a GPU's L2 cache.
constexpr std::int64_t gpu_panel_elements = std::int64_t{1} << 20U;

/// Returns the result's shape.
Dims check_linear(Execution& execution, const Array& x, const Array& weight, const LinearOptions& options) {
  const Call& call = execution.call();
  if (weight.dtype() != x.dtype() && !(x.dtype() == DType::f32 && dtypes::halves.has(weight.dtype()))) {
    call.refuse<DTypeError>(
        "x is {} and weight is {}, and opx doesn't promote. Only an f32 x takes a weight of f16 or bf16.\n"
        "Convert one of them: x.astype({}) or weight.astype({}).",
        to_string(x.dtype()), to_string(weight.dtype()), enumerator_of(weight.dtype()),
        enumerator_of(x.dtype()));
  }
  const bool follows_weight = options.bias.has_value() && options.bias.dtype() == weight.dtype();
  execution.admit_option(w_slot, options.bias, follows_weight ? weight.dtype() : x.dtype(), "bias");
  if (x.rank() == 0 || weight.rank() != 2) {
    call.refuse<ShapeError>(
        "x has rank {} and weight has rank {}, but they must be [..., in] and [out, in]. Use reshape.",
        x.rank(), weight.rank());
  }
  if (x.shape()[-1] != weight.shape()[1]) {
    call.refuse<ShapeError>(
        "x's last axis has {} elements, but weight has {} columns. They must be equal. A weight that is "
        "stored as "
        "[in, out] needs transpose(), which costs nothing.",
        x.shape()[-1], weight.shape()[1]);
  }
  require_vector(call, options.bias, "bias", weight.shape()[0], "row of weight");
  if (options.activation > Activation::sigmoid)
    call.refuse<ConfigError>("activation is {}. Pass a member of Activation.",
                             static_cast<int>(options.activation));
  Dims shape = x.shape();
  shape[-1] = weight.shape()[0];
  if (const auto problem = shape_problem(shape)) call.refuse<ShapeError>("{}", *problem);
  std::int64_t rows = shape[-1] > 0 ? 1 : 0;
  for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) rows *= shape[axis];
  require_blas_extent(call, std::max({rows, shape[-1], x.shape()[-1]}), "its product");
  return shape;
}

/// Returns a view in which the leading axes are joined into `rows`, or a handle to nothing if there is none.
Array as_rows(const Array& array, std::int64_t rows) {
  const Dims shape{rows, array.shape()[-1]};
  std::optional<Dims> strides = reshaped_strides(layout_of(array), shape);
  return strides ? make_view(array, {shape, *std::move(strides)}) : Array();
}

void multiply_by_weight(Execution& execution, const Array& x, const Array& weight, const Array& sums) {
  multiply_unchecked(
      execution,
      {.a = matrix_of(x), .b = matrix_of(weight).transposed(), .c = matrix_of(sums), .order = Order::c});
}

/// cuBLAS can't multiply f32 by 16-bit floats, so the weight is widened some rows at a time.
void multiply_by_panels(Execution& execution, const Array& x, const Array& weight, const Array& sums) {
  const std::int64_t outputs = weight.shape()[0];
  // With many rows of x, a narrow panel would leave the GPU waiting for x.
  const std::int64_t step = std::min(
      outputs, std::max(gpu_panel_elements / weight.shape()[1], std::min<std::int64_t>(x.shape()[0], 1024)));
  const Array storage = execution.temporary(DType::f32, {step, weight.shape()[1]}, weight.order());
  for (std::int64_t first = 0; first < outputs; first += step) {
    const std::int64_t count = std::min(step, outputs - first);
    const Array panel = stretch_of(storage, 0, 0, count);
    execution.copy(stretch_of(weight, 0, first, count), panel);
    multiply_by_weight(execution, x, panel, stretch_of(sums, 1, first, count));
  }
}

/// Returns x * weight^T in z or a temporary, or a handle to nothing if a `LinearPlan` is to compute it.
Array weighted_sums(Execution& execution, const Array& x, const Array& weight, const Array& z) {
  const bool is_empty_sum = x.size() == 0;
  const bool needs_panels = !is_cpu(execution.device()) && x.dtype() != weight.dtype() && !is_empty_sum;
  if (needs_panels && x.shape()[0] <= most_rows_without_panels) return {};
  const DType compute = compute_dtype(z.dtype());
  Array sums =
      z.dtype() == compute && layout_of(z).dense_c ? z : execution.temporary(compute, z.shape(), Order::c);
  if (is_empty_sum) {
    fill_unchecked(execution, sums, 0);
  } else if (needs_panels) {
    multiply_by_panels(execution, for_blas(execution, x, x.dtype()), weight, sums);
  } else {
    multiply_by_weight(execution, for_blas(execution, x, x.dtype()),
                       for_blas(execution, weight, weight.dtype()), sums);
  }
  return sums;
}

/// z isn't empty.
void run_linear(Execution& execution, const LinearOptions& options, const Array& z) {
  const Array given = execution.resident(*execution.call().inputs[0].array);
  Array weight = execution.resident(*execution.call().inputs[1].array);
  const Array bias = resident_option(execution, options.bias);
  const std::int64_t rows = z.size() / z.shape()[-1];
  Array x = reshaped_or_copied(execution, given, {rows, given.shape()[-1]});
  Array target = as_rows(z, rows);
  Array scratch;
  if (!target.has_value() || overlaps_any(z, {&x, &weight, &bias})) {
    scratch = execution.temporary(z.dtype(), z.shape(), Order::c);
    target = as_rows(scratch, rows);
  }
  const bool may_fuse = is_cpu(execution.device()) && x.size() > 0;
  if (may_fuse) {
    x = for_blas(execution, x, x.dtype());
    weight = for_blas(execution, weight, weight.dtype());
  }
  LinearPlan plan{.x = matrix_of(x),
                  .weight = matrix_of(weight),
                  .bias = bias.has_value() ? matrix_of(bias).transposed() : Matrix(),
                  .sums = {},
                  .z = matrix_of(target),
                  .activation = options.activation};
  if (!may_fuse || !cpu::try_fused_linear(plan, threads())) {
    const Array sums = weighted_sums(execution, x, weight, target);
    if (sums.has_value()) plan.sums = matrix_of(sums);
    execution.run(plan);
  }
  if (!scratch.has_value()) return;
  execution.copy(scratch, z);
  execution.note_copy(scratch);
}

}  // namespace
}  // namespace layers

Array linear(const Array& x, const Array& weight, const LinearOptions& options, Site site) {
  profiler::BlasCall record;  // The profile reads it after the body has returned.
  return dispatch(
      {&row(layers::linear_rows, "linear"), site, {x, weight}}, options, [&](Execution& execution) {
        const Array& z = execution.prepare(x.dtype(), layers::check_linear(execution, x, weight, options));
        if (z.size() == 0) return;
        layers::run_linear(execution, options, z);
        const Dims& sizes = weight.shape();
        record = layers::gemm_record(execution, z, weight.dtype(), {z.size() / sizes[0], sizes[0], sizes[1]});
        execution.note_blas(record);
      });
}

}  // namespace opx
