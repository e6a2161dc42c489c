// An installed libopx has no debug information, so this table tells tools/gdb/printers.py where an array's
// fields are. It is constant data, which a debugger can also read beside a core file.

#include <cstddef>
#include <cstdint>

#include "array/state.hpp"

namespace opx::detail {

struct DebugOffset {
  char name[24];
  std::int64_t bytes;
};

/// An empty name ends the table.
extern OPX_API const DebugOffset debug_offsets[];

constinit const DebugOffset debug_offsets[] = {
    {"state.dtype", offsetof(ArrayState, dtype)},
    {"state.device", offsetof(ArrayState, device)},
    {"state.read_only", offsetof(ArrayState, read_only)},
    {"state.is_traced", offsetof(ArrayState, is_traced)},
    {"state.is_sharded", offsetof(ArrayState, is_sharded)},
    {"state.offset", offsetof(ArrayState, offset)},
    {"state.buffer", offsetof(ArrayState, buffer)},
    {"state.shape", offsetof(ArrayState, layout.shape)},
    {"state.strides", offsetof(ArrayState, layout.strides)},
    {"dims.inline", offsetof(Dims, inline_)},
    {"dims.inline_size", offsetof(Dims, inline_size_)},
    {"dims.spilled", offsetof(Dims, spilled_)},
    {"buffer.address", offsetof(Buffer, address_)},
    {"buffer.device", offsetof(Buffer, device_)},
    {"buffer.cycle", offsetof(Buffer, workspace_ref.cycle)},
    {"cycle.is_open", offsetof(Cycle, is_open)},
    {"", 0},
};

}  // namespace opx::detail
