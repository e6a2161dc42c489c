#pragma once

#include <bit>
#include <cstddef>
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
  std::endian byte_order = std::endian::native;
  /// For `utf8`, these give the size of each string, which isn't 0, and whether it is in UTF-32.
  std::size_t string_bytes = 0;
  bool has_code_points = false;
  Order order = Order::c;
  Dims shape;
};

/// Reads from the magic string up to the first element. The shape is one that an array can have.
NpyHeader read_npy_header(InputFile& file, const FileCall& call);

/// NumPy's name for a dtype of numbers other than `bf16`, as in "<f8".
std::string npy_descr(DType dtype);
/// The bytes that go before the elements.
std::string npy_header_bytes(std::string_view descr, Order order, const Dims& shape);

}  // namespace opx::io
