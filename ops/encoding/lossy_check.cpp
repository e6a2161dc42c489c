#include "ops/encoding/lossy_check.hpp"

#include "executioner/dispatch.hpp"

namespace opx {
namespace {

/// `inspect` gets an execution that may panic under the call's name, and that the profile doesn't count.
template <class Inspect>
void run_lossy_check(Call call, OptionsRef options, std::string_view label, const Inspect& inspect) {
  Op labelled = *call.op;
  labelled.label = label;
  labelled.panics = Panics::always;
  labelled.by_element = true;
  labelled.op_class = OpClass::custom;  // The message then doesn't suggest a cause.
  call.op = &labelled;
  const ExactModeScope unrecorded(mode() & Mode::any_panic);
  dispatch(call, {}, options, inspect);
  if (!is_cpu(call.checked_device({}))) wait_for_queued(labelled.name, call.site);
}

}  // namespace

void check_dropped(const Call& call, OptionsRef options, std::string_view label, const Array& dropped) {
  // With no sources, no value counts as inherited.
  run_lossy_check(call, options, label,
                  [&](Execution& execution) { execution.inspect(execution.resident(dropped)); });
}

void check_made(const Call& call, OptionsRef options, std::string_view label, const Array& made) {
  run_lossy_check(call, options, label, [&](Execution& execution) {
    const Array& z = execution.prepare(made.dtype(), made.shape());
    execution.copy(execution.resident(made), z);
    execution.inspect(z, {execution.source(0)});
  });
}

}  // namespace opx
