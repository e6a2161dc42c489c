#pragma once

// These are the panic checks of codecs and encoders, whose result is bytes and so can't be checked itself.
// The call's only operand is x. The checked array has x's shape, dtype and device, and `label` tells the
// message what went wrong.

#include <string_view>

#include "executioner/call.hpp"
#include "executioner/options/options_ref.hpp"

namespace opx {

/// Panics for the NaNs and Infs of `dropped`, which are those of x that the call loses. It waits for a GPU.
void check_dropped(const Call& call, OptionsRef options, std::string_view label, const Array& dropped);
/// Panics for the NaNs and Infs of `made` that the call makes from finite elements of x.
void check_made(const Call& call, OptionsRef options, std::string_view label, const Array& made);

}  // namespace opx
