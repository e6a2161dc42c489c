// `check`: the panic check alone, for data that other code wrote.

#include "executioner/ancestry.hpp"
#include "executioner/execution.hpp"
#include "executioner/options/named_call.hpp"
#include "executioner/device/residence.hpp"
#include "opx/host_op.hpp"

namespace opx {
namespace {

Results check_by_name(NamedCall& call) {
  std::string label;
  call.read("label", label);
  call.check_all_read();
  return check(call.array(0), label, call.site);
}

constexpr std::array check_rows{
    Op{.name = "check",
       .op_class = OpClass::host,
       .dtypes = dtypes::storable,
       .by_name = check_by_name,
       .summary = "Under a panic mode, panics for any NaN or Inf in x; gives x itself"}};

const OpFamily check_family(check_rows);

}  // namespace

Array check(const Array& x, std::string_view label, Site site) {
  Op labelled = check_rows[0];
  labelled.label = label;
  // What a GPU would have to stage is judged where it lies.
  const Array host = is_cpu(elements_for("check", x, site).device) ? Array() : host_owned(x);
  const Array judged = host.has_value() ? with_story_of(x, host) : x;
  const auto option = one_option("label", label);
  Execution execution({&labelled, site, {judged}}, option);
  execution.announce();
  // With no sources, no value counts as inherited.
  if (execution.watches() && dtypes::inexact.has(x.dtype())) execution.inspect(execution.resident(judged));
  execution.finish();
  return x;
}

}  // namespace opx
