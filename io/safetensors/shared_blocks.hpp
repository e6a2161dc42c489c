#pragma once

#include <vector>

#include "io/safetensors/header.hpp"

namespace opx::io {

/// Allocates CPU arrays for the wanted tensors that load faster in blocks that they share, and returns an
/// empty handle for each of the others. The wanted ones must have dtypes that opx has.
///
/// Most of a load's time goes to page faults, unless the memory is in huge pages, and a tensor of a few MiB
/// can't fill those alone.
std::vector<Array> arrays_in_shared_blocks(const std::vector<TensorEntry>& tensors,
                                           const std::vector<bool>& is_wanted);

}  // namespace opx::io
