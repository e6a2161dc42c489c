// A scan cuts its lines into blocks, whose totals join in a tree that depends on their number alone. That
// gives the log n error, and the same bits on any thread count.

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "array/elements/convert.hpp"
#include "backends/cpu/runtime/non_finite.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/cpu/scan/kernels.hpp"

namespace opx::cpu {
namespace {

constexpr std::int64_t block_along = 1024;
constexpr std::int64_t tile_of_whole_lines = 4096;
/// Fewer lines than this don't pay for a loop across them.
constexpr std::int64_t least_lines_across = 16;
constexpr std::int64_t narrow_panel = 128;
constexpr std::int64_t wide_panel = 1024;

/// A panel is some neighbouring lines, and a tile one block of each. A tile's rows are its lines or,
/// `across`, its positions.
struct Tiling {
  Tiling(const ScanPlan& plan, int threads) : panels(plan.lines), length(plan.along.extent) {
    Cut::ensure_axis(panels, 0);
    across = panels.axes[0].extent >= least_lines_across && plan.lines_interleave();
    block = std::min(across ? scan_leaf : block_along, length);
    blocks = divide_up(length, block);
    const std::int64_t lines_along = plan.lines_interleave() ? least_lines_across
                                     : blocks == 1           ? tile_of_whole_lines / block
                                                             : 1;
    const std::int64_t lines_across = std::clamp(divide_up(panels.size, threads), narrow_panel, wide_panel);
    lines = Cut(panels, 0, across ? lines_across : lines_along);
  }

  [[nodiscard]] Strides strides(const ScanPlan& plan, Slot slot) const {
    const std::int64_t line = lines.whole.strides[slot];
    return across ? Strides{plan.along.strides[slot], line} : Strides{line, plan.along.strides[slot]};
  }

  [[nodiscard]] TileShape shape(const Odometer& panel, std::int64_t number) const {
    const std::int64_t positions = std::min(block, length - number * block);
    return across ? TileShape{positions, lines.length_at(panel)}
                  : TileShape{lines.length_at(panel), positions};
  }

  Loop panels;
  Cut lines;
  std::int64_t length;
  std::int64_t block = 1;
  std::int64_t blocks = 1;
  bool across = false;
};

/// The running totals of a panel's blocks. Like a binary counter, it keeps a total for each power of two in
/// the number of blocks. It lives in the thread's scratch memory.
class Carries {
 public:
  Carries(const Scanner& scanner, std::int64_t lines, std::int64_t blocks)
      : scanner_(scanner),
        lines_(lines),
        row_bytes_(lines * scanner.partial_bytes),
        rows_(scratch(Scratch::partials,
                      2 * row_bytes_ * (std::bit_width(static_cast<std::uint64_t>(blocks)) + 1))) {
    scanner.clear(before(0), lines);
  }

  [[nodiscard]] const std::byte* current() const { return before(depth_); }
  /// Returns where the next block's totals must be written before `push`.
  [[nodiscard]] std::byte* next() const { return total(depth_); }

  void push() {
    for (std::int64_t pushed = count_++; pushed % 2 == 1; pushed /= 2) {
      --depth_;
      scanner_.join(total(depth_), total(depth_ + 1), total(depth_), lines_);
    }
    scanner_.join(before(depth_), total(depth_), before(depth_ + 1), lines_);
    ++depth_;
  }

 private:
  [[nodiscard]] std::byte* before(std::int64_t depth) const { return rows_ + 2 * depth * row_bytes_; }
  [[nodiscard]] std::byte* total(std::int64_t depth) const { return before(depth) + row_bytes_; }

  const Scanner& scanner_;
  std::int64_t lines_;
  std::int64_t row_bytes_;
  std::byte* rows_;
  std::int64_t depth_ = 0;
  std::int64_t count_ = 0;
};

class ScanRun {
 public:
  ScanRun(const ScanPlan& plan, const RunOptions& options)
      : plan_(plan),
        watch_(options.watch),
        team_(Team::worth(plan.lines.size * plan.along.extent, options.threads)),
        tiling_(plan, team_.size()),
        scanner_(find_scanner(plan, tiling_.across)) {}

  Findings run() {
    scan();
    if (suspect_ && sums_may_overflow(plan_.scan, plan_.x.dtype) && has_huge_element()) {
      scanner_ = scaled_scanner(plan_, tiling_.across);
      scan();
    }
    if (!suspect_ || !watch_.any()) return {};
    return team_.share(plan_.lines.size, [this](std::int64_t begin, std::int64_t end) {
      Findings findings;
      for (Odometer line(plan_.lines, begin); begin < end; ++begin, line.advance())
        classify_line(line, findings);
      return findings;
    });
  }

 private:
  void scan() {
    suspect_ = false;
    // Sharing a panel takes a second pass over x.
    if (tiling_.blocks > 1 && 2 * tiling_.panels.size <= team_.size()) {
      share_blocks();
    } else {
      team_.for_each_range(tiling_.panels.size,
                           [this](std::int64_t begin, std::int64_t end) { scan_panels(begin, end); });
    }
  }

  /// If x has no huge element, no sum has overflowed, and any NaN or Inf among the results comes from x.
  [[nodiscard]] bool has_huge_element() const {
    const std::int64_t parts = plan_.x.dtype == DType::c128 ? 2 : 1;
    TiledOperand x(plan_.x, tiling_.strides(plan_, x_slot), plan_.x.dtype, Scratch::x_tile);
    Odometer panel(tiling_.panels, 0);
    for (std::int64_t i = 0; i < tiling_.panels.size; ++i, panel.advance()) {
      for (std::int64_t block = 0; block < tiling_.blocks; ++block) {
        const TileShape shape = tiling_.shape(panel, block);
        const Tile tile =
            x.read(panel.offsets[x_slot] + block * tiling_.block * plan_.along.strides[x_slot], shape);
        for (std::int64_t row = 0; row < shape.rows; ++row) {
          const double* const values = reinterpret_cast<const double*>(tile.data) + row * tile.pitch * parts;
          if (std::any_of(values, values + shape.columns * parts, [](double value) {
                return std::abs(value) > greatest_plain_term && std::isfinite(value);
              }))
            return true;
        }
      }
    }
    return false;
  }

  /// With no `carries`, it writes only the totals.
  void scan_tile(const Odometer& panel, std::int64_t block, const std::byte* carries, std::byte* totals) {
    const auto offset = [&](Slot slot) {
      return panel.offsets[slot] + block * tiling_.block * plan_.along.strides[slot];
    };
    const TileShape shape = tiling_.shape(panel, block);
    const auto in_place = [&](const View& view) { return !tiling_.across && view.dtype == scanner_.dtype; };
    ScanTile tile{address_of(plan_.x) + offset(x_slot) * size_of(plan_.x.dtype),
                  tiling_.strides(plan_, x_slot),
                  address_of(plan_.z) + offset(z_slot) * size_of(plan_.z.dtype),
                  tiling_.strides(plan_, z_slot),
                  shape.rows,
                  shape.columns,
                  carries,
                  totals,
                  limit_};
    if (!in_place(plan_.x)) {
      const Tile read =
          TiledOperand(plan_.x, tile.x_strides, scanner_.dtype, Scratch::x_tile).read(offset(x_slot), shape);
      tile.x = read.data;
      tile.x_strides = {read.pitch, 1};
    }
    if (carries == nullptr) return static_cast<void>(scanner_.kernels.total(tile));

    const TiledOperand z(plan_.z, tile.z_strides, scanner_.dtype, Scratch::z_tile);
    if (!in_place(plan_.z)) {
      const Tile target = z.target(offset(z_slot), shape);
      tile.z = target.data;
      tile.z_strides = {target.pitch, 1};
    }
    if (scanner_.kernels.write(tile) && !suspect_) suspect_ = true;
    if (!in_place(plan_.z)) static_cast<void>(z.commit({tile.z, tile.z_strides.row}, offset(z_slot), shape));
  }

  void scan_panels(std::int64_t begin, std::int64_t end) {
    for (Odometer panel(tiling_.panels, begin); begin < end; ++begin, panel.advance()) {
      Carries carries(scanner_, tiling_.lines.length_at(panel), tiling_.blocks);
      for (std::int64_t block = 0; block < tiling_.blocks; ++block) {
        if (block > 0) carries.push();
        scan_tile(panel, block, carries.current(), carries.next());
      }
    }
  }

  void share_blocks() {
    const std::int64_t tiles = tiling_.panels.size * tiling_.blocks;
    const std::int64_t row_bytes = tiling_.lines.piece * scanner_.partial_bytes;
    // Each tile's row holds its totals at first, and later its carries.
    std::vector<std::byte> table(static_cast<std::size_t>(tiles * row_bytes));
    const auto row = [&](std::int64_t tile) { return table.data() + tile * row_bytes; };
    const auto panel_of = [&](std::int64_t tile) { return Odometer(tiling_.panels, tile / tiling_.blocks); };

    team_.for_each_range(tiles, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t tile = begin; tile < end; ++tile)
        scan_tile(panel_of(tile), tile % tiling_.blocks, nullptr, row(tile));
    });
    for (std::int64_t first = 0; first < tiles; first += tiling_.blocks) {
      Carries carries(scanner_, tiling_.lines.piece, tiling_.blocks);
      for (std::int64_t tile = first; tile < first + tiling_.blocks; ++tile) {
        std::copy_n(row(tile), row_bytes, carries.next());
        std::copy_n(carries.current(), row_bytes, row(tile));
        carries.push();
      }
    }
    team_.for_each_range(tiles, [&](std::int64_t begin, std::int64_t end) {
      std::byte* const unused_totals = scratch(Scratch::partials, row_bytes);
      for (std::int64_t tile = begin; tile < end; ++tile)
        scan_tile(panel_of(tile), tile % tiling_.blocks, row(tile), unused_totals);
    });
  }

  /// This is the slow path of the panic check. An element inherits from all of x's line up to it.
  void classify_line(const Odometer& line, Findings& findings) const {
    const Axis& along = plan_.along;
    TiledOperand x(plan_.x, {0, along.strides[x_slot]}, plan_.x.dtype, Scratch::x_tile);
    TiledOperand z(plan_.z, {0, along.strides[z_slot]}, plan_.z.dtype, Scratch::z_tile);
    WorstValue prefix;
    for (std::int64_t first = 0; first < along.extent; first += checked_piece) {
      if (watch_.only_new && prefix.is_nan()) return;  // The rest inherit it.
      const TileShape piece{1, std::min(checked_piece, along.extent - first)};
      const std::byte* const results =
          z.read(line.offsets[z_slot] + first * along.strides[z_slot], piece).data;
      // Where the results are finite, so are the inputs.
      if (!has_nonfinite(results, piece.columns, plan_.z.dtype)) continue;
      const std::byte* const inputs =
          x.read(line.offsets[x_slot] + first * along.strides[x_slot], piece).data;
      for (std::int64_t i = 0; i < piece.columns; ++i) {
        prefix.take(element_for_check(inputs + i * size_of(plan_.x.dtype), plan_.x.dtype));
        findings.add({line.index + (first + i) * along.index_stride,
                      element_for_check(results + i * size_of(plan_.z.dtype), plan_.z.dtype, !watch_.nan),
                      {prefix.value()}},
                     watch_);
      }
    }
  }

  const ScanPlan& plan_;
  Watch watch_;
  Team team_;
  Tiling tiling_;
  Scanner scanner_;
  double limit_ = largest_finite(plan_.z.dtype);
  /// A NaN or Inf may have been written.
  std::atomic<bool> suspect_{false};
};

}  // namespace

template <>
Outcome run(const ScanPlan& plan, const RunOptions& options) {
  return {.findings = ScanRun(plan, options).run()};
}

}  // namespace opx::cpu
