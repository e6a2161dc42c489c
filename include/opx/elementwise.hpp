#pragma once

#include "opx/arithmetic.hpp"
#include "opx/comparison.hpp"
#include "opx/logic.hpp"
#include "opx/math.hpp"
#include "opx/neural.hpp"
#include "opx/selection.hpp"
