#pragma once

#include "io/reading.hpp"

namespace opx::io {

/// Gives a loaded array the dtype that was asked for. It refuses a value that the dtype can't hold, and warns
/// of those that a float dtype rounds.
void convert_loaded(NamedArray& loaded, DType dtype, Reading& reading);

/// The end of the message that refuses such a value.
std::string unfit_value_problem(DType dtype);

}  // namespace opx::io
