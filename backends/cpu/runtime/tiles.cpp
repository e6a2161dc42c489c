#include "backends/cpu/runtime/tiles.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "backends/cpu/runtime/odometer.hpp"
#include "support/process/lifetime.hpp"

namespace opx::cpu {
namespace {

struct ScratchBlock {
  std::shared_ptr<Buffer> buffer;
  std::int64_t bytes = 0;
};

using ScratchBlocks = std::array<ScratchBlock, static_cast<std::size_t>(Scratch::partials) + 1>;

/// Shorter rows are converted together, after a gather, rather than by a call each.
constexpr std::int64_t long_row = 32;

Tile scratch_tile(Scratch kind, const TileShape& shape, DType dtype) {
  std::int64_t pitch = std::max(shape.columns, shape.least_width);
  if (!shape.flat && shape.rows > 1 && pitch >= max_vector_bytes) {
    // An odd number of cache lines, so that a column doesn't fall into one cache set.
    const std::int64_t line = max_vector_bytes / size_of(dtype);
    pitch = (divide_up(pitch, line) | 1) * line;
  }
  return {scratch(kind, shape.rows * pitch * size_of(dtype)), pitch};
}

void convert_tile(Tile from, DType from_dtype, Tile to, DType to_dtype, const TileShape& shape) {
  const MapKernel cast = cast_kernel(from_dtype, to_dtype);
  if (from.pitch == shape.columns && to.pitch == shape.columns) {
    cast({.x = from.data, .z = to.data, .count = shape.rows * shape.columns});
    return;
  }
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    cast({.x = from.data + row * from.pitch * size_of(from_dtype),
          .z = to.data + row * to.pitch * size_of(to_dtype),
          .count = shape.columns});
  }
}

}  // namespace

std::byte* scratch(Scratch kind, std::int64_t bytes) {
  ScratchBlock& block = PerThread<ScratchBlocks>::get()[static_cast<std::size_t>(kind)];
  if (block.bytes < bytes) {
    const std::int64_t grown = std::max(bytes, block.bytes * 2);
    block = {allocate_host_buffer(static_cast<std::size_t>(grown)), grown};
    std::memset(block.buffer->address(), 0, static_cast<std::size_t>(grown));  // Kernels read padding.
  }
  return block.buffer->address();
}

Tile TiledOperand::read(std::int64_t offset, const TileShape& shape) {
  const Tile source = in_place(offset);
  if (serves_directly(shape)) return source;
  // A tile with fewer rows, such as the last one, is the start of the one that has been gathered.
  TileShape extended = shape;
  extended.rows = std::max(shape.rows, gathered_shape_.rows);
  if (gathered_.data != nullptr && gathered_offset_ == offset && gathered_shape_ == extended)
    return gathered_;

  gathered_ = scratch_tile(kind_, shape, compute_);
  gathered_offset_ = offset;
  gathered_shape_ = shape;
  if (converts() && strides_.column == 1 && (shape.columns >= long_row || strides_.row == shape.columns)) {
    convert_tile(source, stored_, gathered_, compute_, shape);
    return gathered_;
  }
  const Tile rows = converts() ? scratch_tile(Scratch::unconverted, shape, stored_) : gathered_;
  copy_block(source.data, strides_, rows.data, {rows.pitch, 1}, shape.rows, shape.columns, size_of(stored_));
  if (converts()) convert_tile(rows, stored_, gathered_, compute_, shape);
  return gathered_;
}

Tile TiledOperand::target(std::int64_t offset, const TileShape& shape) const {
  return serves_directly(shape) ? in_place(offset) : scratch_tile(kind_, shape, compute_);
}

Tile TiledOperand::commit(Tile computed, std::int64_t offset, const TileShape& shape) const {
  const Tile home = in_place(offset);
  Tile rows = computed;
  if (converts()) {
    rows = has_rows(shape) ? home : scratch_tile(Scratch::unconverted, shape, stored_);
    convert_tile(computed, compute_, rows, stored_, shape);
  }
  if (rows.data != home.data) {
    copy_block(rows.data, {rows.pitch, 1}, home.data, strides_, shape.rows, shape.columns, size_of(stored_));
  }
  return rows;
}

}  // namespace opx::cpu
