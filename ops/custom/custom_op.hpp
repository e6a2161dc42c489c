#pragma once

#include <array>
#include <memory>
#include <vector>

#include "executioner/call.hpp"
#include "opx/host_op.hpp"

namespace opx {

/// The program's functions, which may live in a plug-in.
struct CustomOpCode {
  decltype(HostOpDefinition::shape_rule) shape_rule;
  decltype(HostOpDefinition::kernel) kernel;
  decltype(HostOpDefinition::device_kernel) device_kernel;
};

/// One registration of a custom op. It lasts while the op is registered or has a handle.
struct detail::CustomOpRow {
  /// The op's row of the op table, which lasts as long as the process.
  const Op* op = nullptr;
  /// The definition without its functions, which have moved to `code`.
  HostOpDefinition definition;
  /// This expires when the op has been unregistered and its calls have returned.
  std::weak_ptr<const CustomOpCode> code;
};

struct detail::CustomCallState {
  /// `OptionsRef` calls this to get the options.
  void operator()(Attributes& attributes) const { attributes = options; }

  const CustomOpRow& row;
  Call call;
  const std::vector<Array>& given;
  const Attributes& options;
  /// The operands as the shape rule or the kernel sees them.
  std::array<Array, input_slots> operands{};
  Array result{};
};

/// Runs a custom op whose options the caller has already checked.
Array run_custom_op(detail::CustomCallState& state, const CustomOpCode& code, const Array& out);

}  // namespace opx
