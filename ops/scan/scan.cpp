#include "opx/scan.hpp"

#include "backends/plans/scan.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/reduce/reduction_op.hpp"

namespace opx {
namespace {

/// If `exclusive`, the plan omits the last position of x and the first of z, so the axis needs at least two.
ScanPlan plan_scan(Scan scan, const Array& x, const Array& z, std::size_t axis, bool exclusive,
                   bool reverse) {
  ScanPlan plan;
  plan.scan = scan;
  point_at(plan.x, state_of(x));
  point_at(plan.z, state_of(z));
  std::int64_t index_stride = 1;
  for (std::size_t next = z.shape().size(); next-- > 0; index_stride *= z.shape()[next]) {
    const Axis steps{z.shape()[next], {x.strides()[next], 0, 0, z.strides()[next]}, index_stride};
    if (next == axis) {
      plan.along = steps;
    } else {
      plan.lines.add(steps);
    }
  }

  Axis& along = plan.along;
  const auto skip_in_z = [&](std::int64_t positions) {
    plan.z.offset += positions * along.strides[z_slot];
    plan.lines.first_index += positions * along.index_stride;
  };
  if (reverse) {
    plan.x.offset += (along.extent - 1) * along.strides[x_slot];
    skip_in_z(along.extent - 1);
    for (std::int64_t& stride : along.strides) stride = -stride;
    along.index_stride = -along.index_stride;
  }
  if (exclusive) {
    skip_in_z(1);
    --along.extent;
  }
  run_forwards(plan.lines, z_slot, {&plan.x, nullptr, nullptr, &plan.z});
  sort_and_merge(plan.lines, z_slot, true);
  return plan;
}

void scan_into(Execution& execution, Scan scan, const Array& x, const Array& z, std::size_t axis,
               const ScanOptions& options) {
  const std::int64_t length = z.shape()[axis];
  if (options.exclusive) {
    fill_unchecked(execution, stretch_of(z, axis, options.reverse ? length - 1 : 0, 1),
                   scan == Scan::sum ? 0 : 1);
    if (length == 1) return;
  }
  execution.run(plan_scan(scan, x, z, axis, options.exclusive, options.reverse));
}

Array run_scan(const Op& op, Scan scan, const Array& x, const ScanOptions& options, const Site& site) {
  return dispatch({&op, site, {x}}, options, [&](Execution& execution) {
    const Call& call = execution.call();
    const std::size_t axis = options.axis ? checked_axis(call, *options.axis, x.shape().size()) : 0;
    const Array& z = execution.prepare(reduced_dtype(call, x.dtype(), options.dtype),
                                       options.axis ? x.shape() : Dims{x.size()});
    if (options.axis) execution.note_tad(AxisMask{1} << axis);
    if (z.size() == 0) return;

    const Array input = options.axis ? execution.resident(x) : flattened(execution, execution.resident(x));
    // x must survive the scan if a panic may be explained from it, or an overflowing sum recomputed.
    const bool in_place = !options.exclusive && !execution.watches() && !sums_may_overflow(scan, x.dtype()) &&
                          same_elements(state_of(input), state_of(z));
    write_clear(execution, z, !in_place && may_overlap(input, z),
                [&](const Array& target) { scan_into(execution, scan, input, target, axis, options); });
  });
}

constexpr std::array scan_rows{
    Op{.name = "cumsum",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::storable,
       .gives = Gives::total,
       .by_name = calling<cumsum>,
       .nd4j = "CumSum",
       .summary = "Running sums",
       .causes = causes::addition,
       .sharding = Sharding::along_axis},
    Op{.name = "cumprod",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::storable,
       .gives = Gives::total,
       .by_name = calling<cumprod>,
       .nd4j = "CumProd",
       .summary = "Running products",
       .causes = causes::multiplication,
       .sharding = Sharding::along_axis},
};

const OpFamily scan_family(scan_rows);

}  // namespace

Array cumsum(const Array& x, const ScanOptions& options, Site site) {
  return run_scan(row(scan_rows, "cumsum"), Scan::sum, x, options, site);
}

Array cumprod(const Array& x, const ScanOptions& options, Site site) {
  return run_scan(row(scan_rows, "cumprod"), Scan::product, x, options, site);
}

}  // namespace opx
