// softmax, log_softmax and logsumexp subtract each TAD's maximum before the exponentials, so that none
// overflows. Only the last step is checked, since its inputs have a NaN or Inf only where the TAD has one.

#include <cmath>
#include <type_traits>

#include "backends/cpu/neural/softmax_rows.hpp"
#include "backends/formula_id.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "opx/neural.hpp"
#include "opx/reduce.hpp"

namespace opx {
namespace {

/// Both arrays have one element for each TAD.
struct Normalisers {
  Array top;
  Array total;
};

/// x is resident, and isn't empty.
template <class Total>
Normalisers normalisers(Execution& execution, const Array& x, AxisMask axes) {
  const DType compute = compute_dtype(x.dtype());
  const Dims shape = reduced_shape(x.shape(), axes, true);
  Normalisers found{execution.temporary(x.dtype(), shape, x.order()),
                    execution.temporary(compute, shape, x.order())};
  execution.reduce_unchecked({.reduction = Reduction::max, .compute = compute}, axes, x, {}, found.top);
  execution.reduce_unchecked(
      {.reduction = Reduction::summation, .compute = compute, .summation = formula_id<Total>}, axes, x,
      found.top.broadcast_to(x.shape()), found.total);
  return found;
}

/// Returns false unless the TADs are contiguous in both arrays, and short enough.
bool plan_softmax_rows(const ArrayState& x, const ArrayState& z, AxisMask axes, cpu::SoftmaxRows& softmax) {
  point_at(softmax.x, x);
  point_at(softmax.z, z);
  Loop along;
  for (std::size_t axis = x.layout.rank(); axis-- > 0;) {
    (has_axis(axes, axis) ? along : softmax.rows)
        .add({x.layout.shape[axis],
              {x.layout.strides[axis], 0, 0, z.layout.strides[axis]},
              along.size * softmax.rows.size});
  }
  sort_and_merge(along, z_slot, true);
  sort_and_merge(softmax.rows, z_slot, true);
  softmax.along = along.rank > 0 ? along.axes[0] : Axis{1, {1, 0, 0, 1}, 0};
  return along.rank <= 1 && along.size <= cpu::longest_softmax_row && softmax.along.strides[x_slot] == 1 &&
         softmax.along.strides[z_slot] == 1;
}

/// Tries the CPU's kernel for contiguous rows. Returns false if the general steps have to run instead.
bool run_by_rows(Execution& execution, const Array& x, const Array& z, AxisMask axes, bool takes_logarithm) {
  if (!is_cpu(execution.device())) return false;
  const bool clashes = may_overlap(x, z) && !same_elements(state_of(x), state_of(z));
  const Array target = clashes ? execution.temporary(z.dtype(), z.shape(), z.order()) : z;
  cpu::SoftmaxRows softmax;
  softmax.takes_logarithm = takes_logarithm;
  if (!plan_softmax_rows(state_of(x), state_of(target), axes, softmax)) return false;
  execution.run_on_cpu({x, x, x},
                       [&](const RunOptions& options) { return cpu::run_softmax(softmax, options); });
  if (!clashes) return true;
  execution.copy(target, z);
  execution.note_copy(target);
  return true;
}

template <class Total, class Last>
Array run_softmax(const Call& call, const SoftmaxOptions& options) {
  return dispatch(call, options, [&](Execution& execution) {
    const Array& given = *call.inputs[0].array;
    const AxisMask axes = call.checked_axes(options.axes, given.shape().size());
    const Array& z = execution.prepare(given.dtype(), given.shape());
    if (given.size() > 0 &&
        !run_by_rows(execution, given, z, axes, std::is_same_v<Last, formulas::LogSoftmax>)) {
      const Array x = execution.resident(given);
      const auto [top, total] = normalisers<Total>(execution, x, axes);
      execution.map(mapping_of<Last>(), {x, top, total});
    }
    if (options.axes.listed()) execution.note_tad(axes);
  });
}

constexpr std::array softmax_rows{
    Op{.name = "softmax",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::floats,
       .by_name = calling<softmax>,
       .nd4j = "SoftMax",
       .summary = "exp(x) over its sum along the axes",
       .causes = causes::addition,
       .sharding = Sharding::along_axes},
    Op{.name = "log_softmax",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::floats,
       .by_name = calling<log_softmax>,
       .nd4j = "LogSoftMax",
       .summary = "log(softmax(x))",
       .causes = causes::addition,
       .sharding = Sharding::along_axes},
    Op{.name = "logsumexp",
       .op_class = OpClass::reduce,
       .dtypes = dtypes::floats,
       .of_nothing = -HUGE_VAL,
       .by_name = calling<logsumexp>,
       .nd4j = "LogSumExp",
       .summary = "log(sum(exp(x)))",
       .sharding = Sharding::along_axes,
       .merging = Merging::log_sum_exp},
};

const OpFamily softmax_family(softmax_rows);

}  // namespace

Array softmax(const Array& x, const SoftmaxOptions& options, Site site) {
  return run_softmax<formulas::ShiftedExponentials, formulas::Softmax>(
      {&row(softmax_rows, "softmax"), site, {x}}, options);
}

Array log_softmax(const Array& x, const SoftmaxOptions& options, Site site) {
  return run_softmax<formulas::LogShiftedExponentials, formulas::LogSoftmax>(
      {&row(softmax_rows, "log_softmax"), site, {x}}, options);
}

Array logsumexp(const Array& x, const IndexOptions& options, Site site) {
  return dispatch({&row(softmax_rows, "logsumexp"), site, {x}}, options, [&](Execution& execution) {
    const AxisMask axes = execution.call().checked_axes(options.axes, x.shape().size());
    execution.prepare(x.dtype(), reduced_shape(x.shape(), axes, options.keep_dims));
    const Array resident = execution.resident(x);
    if (x.size() == 0) {
      execution.reduce({}, axes, resident);
    } else {
      const auto [top, total] = normalisers<formulas::LogShiftedExponentials>(execution, resident, axes);
      const auto as_result = [&](const Array& kept) {
        return options.keep_dims ? kept : make_view(kept, tad_layout(layout_of(kept), ~axes));
      };
      const Array tops = as_result(top);
      execution.map(mapping_of<formulas::LogSumExp>(), {tops, tops, as_result(total)});
    }
    if (options.axes.listed()) execution.note_tad(axes);
  });
}

}  // namespace opx
