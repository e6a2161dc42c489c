#pragma once

/// @file
/// Includes the headers of all the elementwise ops. `operands.hpp` gives the rules that those ops share.

#include "opx/arithmetic.hpp"
#include "opx/comparison.hpp"
#include "opx/logic.hpp"
#include "opx/math.hpp"
#include "opx/neural.hpp"
#include "opx/selection.hpp"
