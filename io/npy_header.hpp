#pragma once

#include <string>
#include <string_view>

#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "opx/array.hpp"

namespace opx::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// What a .npy file says about the elements that follow.
struct NpyHeader {
  DType dtype = DType::f64;
  /// Whether their byte order is the opposite of this machine's.
  bool byte_swapped = false;
  Order order = Order::c;
  Dims shape;
};

/// Reads from the magic string up to the first element. The shape is one that an array can have.
NpyHeader read_npy_header(InputFile& file, const FileCall& call);

/// The bytes that go before elements in this machine's byte order. `dtype` isn't `bf16`.
std::string npy_header_bytes(DType dtype, Order order, const Dims& shape);

}  // namespace opx::io
