#pragma once

// Kernels see only contiguous rows of their compute dtype. These classes stand between them and any layout.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/plans/plan.hpp"

namespace opx::cpu {

[[gnu::always_inline]] inline std::byte* address_of(const View& view) {
  // A constant is only ever read.
  if (view.buffer == nullptr) return reinterpret_cast<std::byte*>(const_cast<Constant*>(view.constant));
  return view.buffer->address() + view.offset * size_of(view.dtype);
}

/// The jobs for which each thread keeps scratch memory from op to op.
enum class Scratch : std::uint8_t {
  x_tile,
  y_tile,
  w_tile,
  z_tile,
  unconverted,
  pipeline,
  produced,
  ways,
  partials
};

/// Returns memory that is aligned for any vector, and valid until this thread asks for the same kind again.
std::byte* scratch(Scratch kind, std::int64_t bytes);

/// Rows of contiguous elements, `pitch` elements apart.
struct Tile {
  std::byte* data;
  std::int64_t pitch;
};

struct TileShape {
  std::int64_t rows;
  std::int64_t columns;
  /// The rows must follow each other with no gap.
  bool flat = false;
  /// This many elements of each row must be readable, whatever they hold.
  std::int64_t least_width = 0;

  friend bool operator==(const TileShape&, const TileShape&) = default;
};

/// One operand of an op, as a source or target of tiles in the dtype `compute`.
class TiledOperand {
 public:
  TiledOperand(const View& view, Strides strides, DType compute, Scratch kind)
      : TiledOperand(address_of(view), view.dtype, strides, compute, kind) {}
  TiledOperand(std::byte* first, DType stored, Strides strides, DType compute, Scratch kind)
      : first_(first), strides_(strides), stored_(stored), compute_(compute), kind_(kind) {}

  /// Returns the operand's own memory if a kernel can use it, or else a gathered and converted copy.
  Tile read(std::int64_t offset, const TileShape& shape);

  /// Returns where a kernel should write a tile, which then goes to `commit`.
  [[nodiscard]] Tile target(std::int64_t offset, const TileShape& shape) const;
  /// Converts and scatters a tile into the operand. Returns its rows in the stored dtype.
  [[nodiscard]] Tile commit(Tile computed, std::int64_t offset, const TileShape& shape) const;

  [[nodiscard]] Tile in_place(std::int64_t offset) const {
    return {first_ + offset * size_of(stored_), strides_.row};
  }
  [[nodiscard]] bool converts() const { return stored_ != compute_; }
  [[nodiscard]] bool serves_directly(const TileShape& shape) const { return !converts() && has_rows(shape); }

 private:
  [[nodiscard]] bool has_rows(const TileShape& shape) const {
    return (strides_.column == 1 || shape.columns == 1) && shape.columns >= shape.least_width &&
           (!shape.flat || shape.rows == 1 || strides_.row == shape.columns);
  }

  std::byte* first_;
  Strides strides_;
  DType stored_;
  DType compute_;
  Scratch kind_;
  // A broadcast operand asks for the same tile again and again.
  Tile gathered_{nullptr, 0};
  std::int64_t gathered_offset_ = 0;
  TileShape gathered_shape_{0, 0};
};

/// Computes tiles on demand. Each is valid until the next is read.
class TileSource {
 public:
  TileSource() = default;
  TileSource(const TileSource&) = delete;
  TileSource& operator=(const TileSource&) = delete;
  virtual ~TileSource() = default;

  virtual Tile read(std::int64_t offset, Strides strides, const TileShape& shape) = 0;
  /// Whether computing a tile also checks it, so that every tile must be read even once the answer is known.
  [[nodiscard]] virtual bool is_watched() const = 0;
};

using MakeTileSource = std::function<std::unique_ptr<TileSource>()>;

/// Runs a reduction whose x is computed rather than stored. Each thread makes its own source of tiles.
void reduce_tiles(const ReducePlan& plan, int threads, const MakeTileSource& source);

}  // namespace opx::cpu
