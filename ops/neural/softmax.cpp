// softmax, log_softmax and logsumexp. Each takes a TAD's greatest value out before the exponentials, so that
// none overflows. Only the last step is watched: what the others hand it has a NaN or Inf just where the TAD
// has.

#include <cmath>
#include <type_traits>

#include "backends/formula_id.hpp"
#include "backends/softmax_plan.hpp"
#include "executioner/execution.hpp"
#include "executioner/options/named_call.hpp"
#include "executioner/sharded.hpp"
#include "ops/reduce/reduction_op.hpp"
#include "opx/neural.hpp"
#include "opx/reduce.hpp"

namespace opx {
namespace {

/// One element for each TAD.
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
  execution.reduce_aside({.reduction = Reduction::max, .compute = compute}, axes, x, {}, found.top);
  execution.reduce_aside(
      {.reduction = Reduction::summation, .compute = compute, .summation = formula_id<Total>}, axes, x,
      found.top.broadcast_to(x.shape()), found.total);
  return found;
}

/// False if it is left to the steps that take any layout and any values.
bool run_by_rows(Execution& execution, const Array& x, const Array& z, AxisMask axes) {
  const Layout& layout = layout_of(x);
  if (!is_cpu(execution.device()) || dtypes::halves.has(x.dtype()) || !layout.dense_c) return false;
  SoftmaxPlan plan;
  plan.columns = 1;
  for (std::size_t end = layout.rank(); end > 0 && has_axis(axes, end - 1); --end)
    plan.columns *= layout.shape[end - 1];
  if (plan.columns != tad_layout(layout, axes).size) return false;
  plan.rows = layout.size / plan.columns;
  point_at(plan.x, state_of(x));
  // Those steps may need x again.
  const bool is_direct = layout_of(z).dense_c && !may_overlap(state_of(x), state_of(z));
  const Array target = is_direct ? z : execution.temporary(z.dtype(), z.shape(), Order::c);
  point_at(plan.z, state_of(target));
  if (execution.run_aside(plan) != 0) return false;
  execution.copy(target, z);
  return true;
}

template <class Total, class Last>
Array run_softmax(const Call& call, const SoftmaxOptions& options) {
  if (is_sharded(call, options.out)) return run_sharded(call, options.out, OptionsRef(options));
  Execution execution(call, options);
  const Array& given = *call.inputs[0].array;
  const AxisMask axes = checked_axes(call, options.axes, given.shape().size());
  const Array& z = execution.prepare(given.dtype(), given.shape());
  if (given.size() > 0 &&
      !(std::is_same_v<Last, formulas::Softmax> && run_by_rows(execution, given, z, axes))) {
    const Array x = execution.resident(given);
    const auto [top, total] = normalisers<Total>(execution, x, axes);
    execution.map(mapping_of<Last>(), {x, top, total});
  }
  if (options.axes.listed()) execution.note_tad(axes);
  return execution.finish();
}

template <auto function>
Results softmax_by_name(NamedCall& call) {
  SoftmaxOptions options;
  call.read("axes", options.axes);
  call.read("out", options.out);
  call.check_all_read();
  return function(call.array(0), options, call.site);
}

Results logsumexp_by_name(NamedCall& call) {
  IndexOptions options;
  call.read("axes", options.axes);
  call.read("keep_dims", options.keep_dims);
  call.read("out", options.out);
  call.check_all_read();
  return logsumexp(call.array(0), options, call.site);
}

constexpr std::array softmax_rows{
    Op{.name = "softmax",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::floats,
       .by_name = softmax_by_name<softmax>,
       .nd4j = "SoftMax",
       .summary = "exp(x) over its sum along the axes"},
    Op{.name = "log_softmax",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::floats,
       .by_name = softmax_by_name<log_softmax>,
       .nd4j = "LogSoftMax",
       .summary = "log(softmax(x))"},
    Op{.name = "logsumexp",
       .op_class = OpClass::reduce,
       .dtypes = dtypes::floats,
       .of_nothing = -HUGE_VAL,
       .by_name = logsumexp_by_name,
       .nd4j = "LogSumExp",
       .summary = "log(sum(exp(x)))"},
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
  const Call given{&row(softmax_rows, "logsumexp"), site, {x}};
  if (is_sharded(given, options.out)) return run_sharded(given, options.out, OptionsRef(options));
  Execution execution(given, options);
  const AxisMask axes = checked_axes(execution.call(), options.axes, x.shape().size());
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
  return execution.finish();
}

}  // namespace opx
