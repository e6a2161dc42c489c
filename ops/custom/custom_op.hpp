#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "executioner/call.hpp"
#include "opx/host_op.hpp"

namespace opx {

/// The host's functions, which may lie in a plug-in.
struct HostCode {
  decltype(HostOpDefinition::shape_rule) shape_rule;
  decltype(HostOpDefinition::kernel) kernel;
  decltype(HostOpDefinition::device_kernel) device_kernel;
};

/// A host op's row. It is never freed, since handles, queued ops and the profiler point into it.
struct detail::HostRow : Op {
  /// It owns the row's texts, and has given up its functions.
  HostOpDefinition definition;
  /// Expires when the op has been unregistered and its calls are done.
  std::weak_ptr<const HostCode> code;
};

struct detail::HostCallState {
  [[nodiscard]] const HostRow& row() const { return static_cast<const HostRow&>(*call.op); }
  /// For `OptionsRef`.
  void operator()(Attributes& attributes) const { attributes = options; }

  Call call;
  const std::vector<Array>& given;
  const Attributes& options;
  /// As the shape rule or the kernel is to see them.
  std::array<Array, input_slots> operands{};
  Array result{};
};

/// The options have been checked.
Array run_host_op(detail::HostCallState& state, const HostCode& code, const Array& out);

}  // namespace opx
