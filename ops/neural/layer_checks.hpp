#pragma once

// The layers share these checks of the arrays among their options.

#include <cstdint>
#include <initializer_list>

#include "executioner/execution.hpp"

namespace opx::layers {

/// Refuses an option, such as a bias, that is given and isn't a vector of that length. `counted` says what
/// its elements stand for.
void require_vector(const Call& call, const Array& option, const char* name, std::int64_t length,
                    const char* counted);

/// Returns an option in the memory of the op's device, or a handle to nothing if it wasn't given.
Array resident_option(Execution& execution, const Array& option);
/// Whether any of the arrays that were given may overlap z.
bool overlaps_any(const Array& z, std::initializer_list<const Array*> arrays);

}  // namespace opx::layers
