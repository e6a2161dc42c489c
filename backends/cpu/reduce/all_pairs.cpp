// The results are cut into blocks. A block's column TADs are packed into panels that stay in the cache, and
// its row TADs are read where they lie. The bits of a result don't depend on the blocks.

#include "backends/cpu/reduce/all_pairs.hpp"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "backends/cpu/reduce/all_pairs_kernels.hpp"
#include "backends/extended.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// A block's panels fit L2, beside its rows and results.
constexpr std::int64_t most_panel_bytes = std::int64_t{192} << 10U;
constexpr std::int64_t most_pair_tile_bytes = std::int64_t{64} << 10U;
constexpr std::int64_t most_pair_columns = 1024;
/// Fewer TADs than this on both sides leave most of the kernel's lanes empty.
constexpr std::int64_t fewest_paired_tads = 16;

/// One operand's TADs.
struct PairedTads {
  [[nodiscard]] TiledOperand operand(Strides strides, DType compute, Scratch kind) const {
    return {{view->buffer, view->offset, view->dtype == DType::boolean ? DType::u8 : view->dtype},
            strides,
            compute,
            kind};
  }

  const View* view;
  std::int64_t count;
  /// The strides from TAD to TAD, within a TAD, and from TAD to TAD in z.
  std::int64_t tad_stride;
  std::int64_t stride;
  std::int64_t z_stride;
};

class AllPairs {
 public:
  static std::optional<AllPairs> of(const ReducePlan& plan) {
    if (plan.kept.rank != 2 || plan.reduced.rank != 1 ||
        plan.reduced.size > pair_chain_length * pair_chain_length)
      return std::nullopt;
    const bool x_is_inner = plan.kept.axes[0].strides[y_slot] == 0;
    const Axis& of_x = plan.kept.axes[x_is_inner ? 0 : 1];
    const Axis& of_y = plan.kept.axes[x_is_inner ? 1 : 0];
    if (of_x.strides[y_slot] != 0 || of_y.strides[x_slot] != 0) return std::nullopt;
    const Axis& line = plan.reduced.axes[0];
    PairedTads rows{&plan.x, of_x.extent, of_x.strides[x_slot], line.strides[x_slot], of_x.strides[z_slot]};
    PairedTads columns{&plan.y, of_y.extent, of_y.strides[y_slot], line.strides[y_slot],
                       of_y.strides[z_slot]};
    const PairKernels kernels = pair_kernels(plan.summation, plan.compute);
    if (kernels.sum == nullptr || std::max(rows.count, columns.count) < fewest_paired_tads)
      return std::nullopt;

    // The summations are symmetric, so either operand may give the columns. This estimates the kernel's
    // steps.
    const auto cost = [&](const PairedTads& down, const PairedTads& across) {
      const auto pairs = static_cast<double>(round_up(down.count, pair_strip_rows)) *
                         static_cast<double>(round_up(across.count, kernels.panel_columns));
      return pairs * static_cast<double>(line.extent + (across.z_stride == 1 ? 0 : 16)) +
             8.0 * static_cast<double>(across.count) * static_cast<double>(line.extent);
    };
    if (cost(columns, rows) < cost(rows, columns)) std::swap(rows, columns);
    return AllPairs(plan, kernels, rows, columns);
  }

  [[nodiscard]] bool run(const Team& team) const {
    const std::int64_t row_blocks = divide_up(rows_.count, height_);
    std::atomic<bool> gave_up = false;
    team.for_each_range(row_blocks * divide_up(columns_.count, width_),
                        [&](std::int64_t begin, std::int64_t end) {
                          Panels panels{};
                          for (std::int64_t task = begin; task < end && !gave_up; ++task) {
                            if (task == begin || task % row_blocks == 0)
                              panels = pack(task / row_blocks * width_);
                            if (!sum_block(task % row_blocks * height_, panels)) gave_up = true;
                          }
                        });
    return !gave_up;
  }

 private:
  struct Panels {
    std::byte* data;
    std::byte* squares;
    std::int64_t left;
    std::int64_t columns;
    /// Their elements are graded only once a result is suspect.
    bool are_moderate;
  };

  AllPairs(const ReducePlan& plan, const PairKernels& kernels, const PairedTads& rows,
           const PairedTads& columns)
      : plan_(plan),
        kernels_(kernels),
        rows_(rows),
        columns_(columns),
        depth_(plan.reduced.size),
        size_(size_of(plan.compute)) {
    const std::int64_t widest = std::min(most_panel_bytes / (depth_ * size_), most_pair_columns);
    width_ = round_up(divide_up(columns.count, divide_up(columns.count, widest)), kernels.panel_columns);
    height_ = round_up(most_pair_tile_bytes / (std::max(depth_, width_) * size_), 2 * pair_strip_rows);
  }

  [[nodiscard]] Panels pack(std::int64_t left) const {
    const std::int64_t pitch = kernels_.panel_columns;
    std::byte* const data = scratch(Scratch::y_tile, (depth_ + 1) * width_ * size_);
    const Panels panels{data, data + depth_ * width_ * size_, left, std::min(width_, columns_.count - left),
                        false};
    TiledOperand source =
        columns_.operand({columns_.tad_stride, columns_.stride}, plan_.compute, Scratch::w_tile);
    for (std::int64_t first = 0; first < panels.columns; first += pitch) {
      const std::int64_t count = std::min(pitch, panels.columns - first);
      const std::int64_t offset = (left + first) * columns_.tad_stride;
      const Tile tads = source.converts() ? source.read(offset, {count, depth_}) : source.in_place(offset);
      const std::int64_t stride = source.converts() ? 1 : columns_.stride;
      std::byte* const panel = data + first * depth_ * size_;
      copy_block(tads.data, {stride, tads.pitch}, panel, {pitch, 1}, depth_, count, size_);
      if (count < pitch) {  // Zeros would make suspect sums.
        copy_block(tads.data + (count - 1) * tads.pitch * size_, {stride, 0}, panel + count * size_,
                   {pitch, 1}, depth_, pitch - count, size_);
      }
      if (kernels_.sum_squares != nullptr)
        kernels_.sum_squares(panel, depth_, panels.squares + first * size_);
    }
    return panels;
  }

  [[nodiscard]] bool sum_block(std::int64_t top, Panels& panels) const {
    const TileShape shape{std::min(height_, rows_.count - top), panels.columns};
    const auto read_rows = [&](std::int64_t least_width) {
      return rows_.operand({rows_.tad_stride, rows_.stride}, plan_.compute, Scratch::x_tile)
          .read(top * rows_.tad_stride, {shape.rows, depth_, false, least_width});
    };
    const TiledOperand z(plan_.z, {rows_.z_stride, columns_.z_stride}, plan_.compute, Scratch::z_tile);
    const std::int64_t offset = top * rows_.z_stride + panels.left * columns_.z_stride;
    const Tile results = z.target(offset, shape);
    const PairOutcome outcome =
        kernels_.sum({read_rows(0), panels.data, panels.squares, results, shape.rows, shape.columns, depth_});
    if (!outcome.all_finite) return false;
    if (outcome.has_suspect) {  // Most are zeros, such as the distances of equal points.
      const std::int64_t pitch = kernels_.panel_columns;
      panels.are_moderate =
          panels.are_moderate ||
          is_moderate({panels.data, pitch}, divide_up(panels.columns, pitch) * depth_, pitch);
      if (!panels.are_moderate || !is_moderate(read_rows(max_vector_bytes / size_), shape.rows, depth_))
        return false;
    }
    if (columns_.z_stride == 1 || rows_.z_stride != 1) return commit(z, results, offset, shape);
    // z's columns may all share a cache set, so they are written one by one.
    const TileShape turned{shape.columns, shape.rows};
    const Tile columns =
        TiledOperand(results.data, plan_.compute, {1, results.pitch}, plan_.compute, Scratch::w_tile)
            .read(0, turned);
    return commit({plan_.z, {columns_.z_stride, 1}, plan_.compute, Scratch::z_tile}, columns, offset, turned);
  }

  /// Returns false if narrowing to z's dtype made an Inf.
  [[nodiscard]] bool commit(const TiledOperand& z, Tile results, std::int64_t offset,
                            const TileShape& shape) const {
    const Tile stored = z.commit(results, offset, shape);
    for (std::int64_t row = 0; z.converts() && row < shape.rows; ++row) {
      if (has_nonfinite(stored.data + row * stored.pitch * size_of(plan_.z.dtype), shape.columns,
                        plan_.z.dtype))
        return false;
    }
    return true;
  }

  /// Whether no sum of products of such elements, or of their differences, leaves the range.
  [[nodiscard]] bool is_moderate(Tile tile, std::int64_t rows, std::int64_t columns) const {
    const Reducer grader = range_reducer(plan_.compute);
    if (tile.pitch == columns) columns *= std::exchange(rows, 1);
    for (std::int64_t row = 0; row < rows; ++row) {
      float narrow = 0;
      double wide = 0;
      auto* const grade = plan_.compute == DType::f32 ? reinterpret_cast<std::byte*>(&narrow)
                                                      : reinterpret_cast<std::byte*>(&wide);
      grader.along({tile.data + row * tile.pitch * size_, 0, 1, columns, 0, 0, &plan_, nullptr, 0},
                   {grade, 0, 0});
      if (narrow + wide > extended::RangeFold<double>::moderate) return false;
    }
    return true;
  }

  const ReducePlan& plan_;
  PairKernels kernels_;
  PairedTads rows_;
  PairedTads columns_;
  std::int64_t depth_;
  std::int64_t size_;
  /// A block has up to this many rows and columns.
  std::int64_t height_ = 0;
  std::int64_t width_ = 0;
};

}  // namespace

bool try_all_pairs(const ReducePlan& plan, const Team& team) {
  const std::optional<AllPairs> pairs = AllPairs::of(plan);
  return pairs && pairs->run(team);
}

}  // namespace opx::cpu
