// `check` runs only the panic check, for data that other code wrote.

#include "executioner/device/residence.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "executioner/panic/provenance.hpp"
#include "opx/host_op.hpp"

namespace opx {
namespace {

Array check_by_name(const Array& x, const std::optional<std::string>& label, Site site) {
  return check(x, label.value_or(""), site);
}

constexpr std::array check_rows{
    Op{.name = "check",
       .op_class = OpClass::custom,
       .dtypes = dtypes::storable,
       .argument = "label",
       .by_name = calling<check_by_name>,
       .summary = "Under a panic mode, panics for any NaN or Inf in x; gives x itself"}};

const OpFamily check_family(check_rows);

}  // namespace

Array check(const Array& x, std::string_view label, Site site) {
  Op labelled = check_rows[0];
  labelled.label = label;
  // Host memory is checked on the CPU, rather than staged to the GPU first.
  const Array host = is_cpu(elements_for("check", x, site).device) ? Array() : host_owned(x);
  const Array checked = host.has_value() ? with_provenance_of(x, host) : x;
  dispatch({&labelled, site, {checked}}, {}, {no_options, label}, [&](Execution& execution) {
    execution.announce();
    // With no sources, no value counts as inherited.
    if (execution.watches() && dtypes::inexact.has(x.dtype())) execution.inspect(execution.resident(checked));
  });
  return x;
}

}  // namespace opx
