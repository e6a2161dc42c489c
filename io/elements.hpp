#pragma once

// These functions move elements between a file's bytes and dense arrays on the CPU.

#include <bit>
#include <cstddef>
#include <span>
#include <string_view>

#include "array/elements/strings.hpp"
#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "opx/array.hpp"

namespace opx::io {

static_assert(std::endian::native == std::endian::little);

/// The shape must have passed `shape_problem`.
std::size_t count_of(const Dims& shape);
std::size_t byte_count(DType dtype, const Dims& shape);

std::string_view bytes_of(const Array& dense);
inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline char* memory_of(const Array& dense) { return const_cast<char*>(bytes_of(dense).data()); }

Array host_array(DType dtype, const Dims& shape, const FileCall& call, Order order = Order::c);
/// Returns x itself if it is dense in C order, or else a copy that is.
Array row_major(const Array& x, const FileCall& call);
/// Returns a dense CPU array with the elements of x, which may be on any device. It keeps F order.
Array dense_on_host(const Array& x, const FileCall& call);

/// Refuses a file that has fewer than `bytes` left for the array that its header promises.
void require_bytes(InputFile& file, std::size_t bytes, DType dtype, const Dims& shape, const FileCall& call);
/// Fills x, which must be dense.
void read_into(InputFile& file, const Array& x, std::endian order, const FileCall& call);
/// Allocates the array only if the file has enough bytes to fill it.
Array read_elements(InputFile& file, DType dtype, const Dims& shape, std::endian order, const FileCall& call,
                    Order layout = Order::c);

void swap_byte_order(const Array& dense);

/// Refuses bytes that aren't UTF-8.
void add_string(TextBuilder& builder, std::string_view bytes, const FileCall& call);

}  // namespace opx::io
