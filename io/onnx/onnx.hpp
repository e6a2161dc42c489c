#pragma once

// These functions read and write ONNX's TensorProto.

#include <string>
#include <string_view>

#include "io/output.hpp"
#include "opx/io.hpp"

namespace opx::io {

NamedArray read_onnx(std::string_view message, const FileCall& call);
/// The name may be empty.
Output write_onnx(const std::string& name, const Array& x, const FileCall& call);

}  // namespace opx::io
