// Scans: their rows of the op table, and their public functions.

#include "opx/scan.hpp"

#include "executioner/movement.hpp"
#include "executioner/options/named_call.hpp"
#include "ops/reduce/reduction_op.hpp"

namespace opx {
namespace {

void scan_into(Execution& execution, Scan scan, const Array& x, const Array& z, std::size_t axis,
               const ScanOptions& options) {
  const std::int64_t length = z.shape()[axis];
  if (options.exclusive) {
    fill_aside(execution, stretch_of(z, axis, options.reverse ? length - 1 : 0, 1),
               scan == Scan::sum ? 0 : 1);
    if (length == 1) return;
  }
  execution.run(plan_scan(scan, x, z, axis, options.exclusive, options.reverse));
}

Array run_scan(const Op& op, Scan scan, const Array& x, const ScanOptions& options, const Site& site) {
  Execution execution({&op, site, {x}}, options);
  const Call& call = execution.call();
  const std::size_t axis = options.axis ? checked_axis(call, *options.axis, x.shape().size()) : 0;
  const Array& z = execution.prepare(reduced_dtype(call, x.dtype(), options.dtype),
                                     options.axis ? x.shape() : Dims{x.size()});
  if (options.axis) execution.note_tad(AxisMask{1} << axis);
  if (z.size() == 0) return execution.finish();

  const Array input = options.axis ? execution.resident(x) : flattened(execution, execution.resident(x));
  // A panic is explained from x, which must then outlast the scan.
  const bool in_place =
      !options.exclusive && !execution.watches() && same_elements(state_of(input), state_of(z));
  write_clear(execution, z, !in_place && may_overlap(input, z),
              [&](const Array& target) { scan_into(execution, scan, input, target, axis, options); });
  return execution.finish();
}

template <Scan scan>
Results scan_by_name(NamedCall& call) {
  ScanOptions options;
  call.read("axis", options.axis);
  call.read("exclusive", options.exclusive);
  call.read("reverse", options.reverse);
  call.read("dtype", options.dtype);
  call.read("out", options.out);
  call.check_all_read();
  return run_scan(call.op, scan, call.array(0), options, call.site);
}

constexpr std::array scan_rows{
    Op{.name = "cumsum",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::storable,
       .gives = Gives::total,
       .by_name = scan_by_name<Scan::sum>,
       .nd4j = "CumSum",
       .summary = "Running sums"},
    Op{.name = "cumprod",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::storable,
       .gives = Gives::total,
       .by_name = scan_by_name<Scan::product>,
       .nd4j = "CumProd",
       .summary = "Running products"},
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
