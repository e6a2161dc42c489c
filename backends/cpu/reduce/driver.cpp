// A reduction is cut two ways: the results into panels, and each panel's TADs into blocks. A kernel reduces
// a block to a row of partial results, and those join in a tree that depends on the number of blocks alone.
// That gives the log n error, and the same bits however the blocks are shared among threads.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "array/elements/convert.hpp"
#include "backends/backend.hpp"
#include "backends/cpu/reduce/all_pairs.hpp"
#include "backends/cpu/reduce/partial_tree.hpp"
#include "backends/cpu/reduce/row_reduction.hpp"
#include "backends/cpu/reduce/simpler_plan.hpp"
#include "backends/cpu/reduce/small_reduction.hpp"
#include "backends/cpu/reduce/suspect_results.hpp"
#include "backends/cpu/reduce/tiling.hpp"
#include "backends/cpu/runtime/non_finite.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

class TiledReduction {
 public:
  TiledReduction(const ReducePlan& plan, Watch watch, const MakeTileSource* make_source = nullptr)
      : plan_(plan), watch_(watch), make_source_(make_source), tiling_(plan, make_source != nullptr) {}

  [[nodiscard]] Findings run(const Team& team) const {
    const std::int64_t enough_tasks = std::int64_t{team.size()} * 8;
    if (team.size() > 1 && tiling_.panels.size < enough_tasks && tiling_.blocks.size > 1) {
      if (const std::int64_t chunk = chunk_for(team, enough_tasks); chunk < tiling_.blocks.size)
        return run_in_chunks(team, chunk);
    }
    return team.share(tiling_.panels.size, [this](std::int64_t begin, std::int64_t end) {
      Inputs operands = inputs();
      const Partials storage = scratch_partials(tiling_.blocks.size);
      Findings findings;
      Odometer panel(tiling_.panels, begin);
      for (std::int64_t i = begin; i < end; ++i, panel.advance())
        deliver(reduce(operands, panel, 0, tiling_.blocks.size, storage_for(panel, storage)), operands, panel,
                findings);
      return findings;
    });
  }

  /// Leaves only the first TADs of a plan that has one kept axis at most. Each is still cut as before.
  void keep_first(std::int64_t tads) {
    Loop& panels = tiling_.panels;
    panels.axes[0] = tiling_.panel.whole;
    panels.size = panels.axes[0].extent = tads;
    tiling_.panel = Cut(panels, 0, widest_panel_);
  }

 private:
  struct Inputs {
    std::array<TiledOperand, 2> arrays;
    /// If it is set, it replaces x.
    std::unique_ptr<TileSource> source;
    /// The kernel has found that none of the last panel's results is suspect.
    bool is_trusted = false;
  };

  [[nodiscard]] Strides strides_of(Slot slot) const {
    const std::int64_t kept = tiling_.axis_split.ways > 1 ? 1 : tiling_.panel.whole.strides[slot];
    const std::int64_t reduced = tiling_.block.whole.strides[slot];
    return tiling_.along ? Strides{kept, reduced} : Strides{reduced, kept};
  }

  /// Returns how many of a panel's blocks make one task.
  [[nodiscard]] std::int64_t chunk_for(const Team& team, std::int64_t enough_tasks) const {
    // A leaf's first blocks often beat its results, which is slow, so each thread has one leaf of a panel.
    if (tiling_.updates_in_place) return divide_up(tiling_.blocks.size, team.size());
    const std::int64_t even_share =
        divide_up(tiling_.blocks.size, divide_up(enough_tasks, tiling_.panels.size));
    return std::max(static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(even_share))),
                    tiling_.leaf_blocks);
  }

  /// There are too few panels to share, so each is cut into subtrees of `chunk` blocks.
  [[nodiscard]] Findings run_in_chunks(const Team& team, std::int64_t chunk) const {
    const std::int64_t chunks = divide_up(tiling_.blocks.size, chunk);
    const std::int64_t tasks = tiling_.panels.size * chunks;
    const auto row_bytes = static_cast<std::size_t>(tiling_.reducer.planes * tiling_.plane_bytes);
    const std::shared_ptr<Buffer> subtrees =
        allocate_host_buffer(static_cast<std::size_t>(tasks) * row_bytes);
    std::vector<std::int64_t> counts(static_cast<std::size_t>(tasks));
    team.for_each_range(tasks, [&](std::int64_t begin, std::int64_t end) {
      Inputs operands = inputs();
      const Partials storage = scratch_partials(chunk);
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t first = task % chunks * chunk;
        const Partials root = reduce(operands, Odometer(tiling_.panels, task / chunks), first,
                                     std::min(first + chunk, tiling_.blocks.size), storage);
        std::memcpy(subtrees->address() + task * row_bytes, root.data, row_bytes);
        counts[task] = root.count;
      }
    });
    Findings findings;
    Odometer panel(tiling_.panels, 0);
    Inputs operands = inputs();
    for (std::int64_t task = 0; task < tasks; panel.advance()) {
      Tree tree(tiling_.reducer, scratch_partials(chunks),
                tiling_.panel.length_at(panel) * tiling_.axis_split.ways);
      for (std::int64_t i = 0; i < chunks; ++i, ++task) {
        std::memcpy(tree.next().data, subtrees->address() + task * row_bytes, row_bytes);
        tree.push(counts[task]);
      }
      deliver(tree.root(), operands, panel, findings);
    }
    return findings;
  }

  [[nodiscard]] std::array<TiledOperand, 2> arrays() const {
    const auto input = [this](const View& view, Slot slot, Scratch kind) {
      return TiledOperand({view.buffer, view.offset, tiling_.stored}, strides_of(slot), plan_.compute, kind);
    };
    return {input(plan_.x, x_slot, Scratch::x_tile), input(plan_.y, y_slot, Scratch::y_tile)};
  }

  [[nodiscard]] Inputs inputs() const {
    return {arrays(), make_source_ != nullptr ? (*make_source_)() : nullptr};
  }

  [[nodiscard]] Partials scratch_partials(std::int64_t leaves) const {
    return {scratch(Scratch::partials, Tree::depth(leaves) * tiling_.reducer.planes * tiling_.plane_bytes),
            tiling_.plane_bytes, 0};
  }

  [[nodiscard]] Partials storage_for(const Odometer& panel, const Partials& scratch) const {
    // Across a narrower panel, a kernel writes a whole vector.
    if (!tiling_.reduces_into_z || (!tiling_.along && tiling_.panel.length_at(panel) < tiling_.reducer.lanes))
      return scratch;
    return {address_of(plan_.z) + panel.offsets[z_slot] * size_of(plan_.z.dtype), 0, 0};
  }

  static Tile records(Inputs& operands, std::int64_t offset, std::int64_t elements) {
    return operands.source ? operands.source->read(offset, {0, 1}, {1, elements})
                           : operands.arrays[x_slot].in_place(offset);
  }

  Partials reduce(Inputs& operands, const Odometer& panel, std::int64_t begin, std::int64_t end,
                  Partials storage) const {
    const std::int64_t width = tiling_.panel.length_at(panel) * tiling_.axis_split.ways;
    Tree tree(tiling_.reducer, storage, width);
    operands.is_trusted = false;
    Odometer block(tiling_.blocks, begin);
    Partials leaf = tree.next();
    std::int64_t leaf_end = std::min(begin + tiling_.leaf_blocks, end);
    for (std::int64_t i = begin; i < end; ++i, block.advance()) {
      const std::int64_t length = tiling_.block_length_at(block);
      const TileShape shape{tiling_.along ? width : length, tiling_.along ? length : width, false,
                            tiling_.reducer.lanes};
      const auto read = [&](Slot slot) {
        const std::int64_t offset = panel.offsets[slot] + block.offsets[slot];
        return operands.source ? operands.source->read(offset, strides_of(slot), shape)
                               : operands.arrays[slot].read(offset, shape);
      };
      const bool as_records = tiling_.is_records && width >= tiling_.reducer.lanes;
      const Tile x = as_records
                         ? records(operands, panel.offsets[x_slot] + block.offsets[x_slot], length * width)
                         : read(x_slot);
      const Tile y = !plan_.has_y() ? x
                     : as_records
                         ? operands.arrays[y_slot].in_place(panel.offsets[y_slot] + block.offsets[y_slot])
                         : read(y_slot);
      const Reducer::BlockKernel kernel = as_records      ? tiling_.reducer.across_records
                                          : tiling_.along ? tiling_.reducer.along
                                                          : tiling_.reducer.across;
      const bool is_whole = tiling_.blocks.size == 1 && tiling_.axis_split.ways == 1;
      kernel({x.data, x.pitch, shape.rows, shape.columns, block.index, tiling_.block.whole.index_stride,
              &tiling_.reducing, y.data, y.pitch, tree.largest(), is_whole ? &operands.is_trusted : nullptr},
             leaf);
      leaf.count += length;
      if (i + 1 < leaf_end) continue;
      const bool is_settled =
          tiling_.reducer.is_settled != nullptr && tiling_.reducer.is_settled(tree.next(), width);
      tree.push(leaf.count);
      leaf = tree.next();
      leaf_end = std::min(leaf_end + tiling_.leaf_blocks, end);
      if (is_settled && !(operands.source && operands.source->is_watched())) break;
    }
    return tree.root();
  }

  /// Joins the partial results that an `InnerAxisSplit` gave each TAD, and the rows that it left over.
  [[gnu::noinline]] Partials gather_ways(const Partials& wide, Inputs& operands,
                                         const Odometer& panel) const {
    const std::int64_t width = tiling_.panel.length_at(panel);
    const std::int64_t size = size_of(tiling_.reducer.answer);
    const std::int64_t plane_bytes = round_up(width, max_vector_bytes) * 8 + max_vector_bytes;
    Tree tree(tiling_.reducer,
              {scratch(Scratch::ways,
                       Tree::depth(2 * tiling_.axis_split.ways) * tiling_.reducer.planes * plane_bytes),
               plane_bytes, 0},
              width);
    for (std::int64_t way = 0; way < tiling_.axis_split.ways; ++way) {
      copy_block(wide.data + way * tiling_.axis_split.way_step * size,
                 {wide.plane_bytes / size, tiling_.axis_split.tad_step}, tree.next().data,
                 {plane_bytes / size, 1}, tiling_.reducer.planes, width, size);
      tree.push(wide.count);
    }
    for (std::int64_t row = plan_.reduced.size - tiling_.axis_split.left_over; row < plan_.reduced.size;) {
      const TileShape shape{std::min(max_rows_across, plan_.reduced.size - row), width, false,
                            tiling_.reducer.lanes};
      const std::int64_t offset = panel.offsets[x_slot] + row * width;
      const Tile x = operands.source ? operands.source->read(offset, {width, 1}, shape)
                                     : TiledOperand({plan_.x.buffer, plan_.x.offset, tiling_.stored},
                                                    {width, 1}, plan_.compute, Scratch::x_tile)
                                           .read(offset, shape);
      tiling_.reducer.across({x.data, x.pitch, shape.rows, width, 0, 0, &tiling_.reducing, x.data, x.pitch},
                             tree.next());
      tree.push(shape.rows);
      row += shape.rows;
    }
    return tree.root();
  }

  void deliver(Partials results, Inputs& operands, const Odometer& panel, Findings& findings) const {
    const std::int64_t width = tiling_.panel.length_at(panel);
    if (tiling_.axis_split.ways > 1) results = gather_ways(results, operands, panel);
    if (tiling_.reducer.next_suspect != nullptr && !operands.is_trusted &&
        tiling_.reducer.next_suspect(results, 0, width) < width) {
      finish_with_suspects(results, operands, panel);
    } else if (tiling_.reducer.finish != nullptr) {
      tiling_.reducer.finish(results, width, plan_);
    }
    const TiledOperand z(plan_.z, {0, tiling_.panel.whole.strides[z_slot]}, tiling_.reducer.answer,
                         Scratch::z_tile);
    const Tile stored = z.commit({results.data, width}, panel.offsets[z_slot], {1, width});
    if (watch_.any() && has_nonfinite(stored.data, width, plan_.z.dtype))
      classify_panel(stored.data, panel, findings);
  }

  [[gnu::noinline]] void finish_with_suspects(const Partials& results, Inputs& operands,
                                              const Odometer& panel) const {
    const Reducer& reducer = tiling_.reducer;
    const std::int64_t width = tiling_.panel.length_at(panel);
    std::vector<std::int64_t> places;
    for (std::int64_t place = reducer.next_suspect(results, 0, width); place < width;
         place = reducer.next_suspect(results, place + 1, width))
      places.push_back(place);
    if (reducer.finish != nullptr) reducer.finish(results, width, plan_);
    correct_suspects(plan_, operands.source.get(),
                     {panel.offsets, tiling_.panel.whole.strides, results.data, reducer.answer}, places);
    operands.arrays = arrays();  // The correction overwrote the tiles that they had gathered.
  }

  [[gnu::noinline]] void classify_panel(const std::byte* stored, const Odometer& panel,
                                        Findings& findings) const {
    for (std::int64_t i = 0; i < tiling_.panel.length_at(panel); ++i) {
      BadElement element{panel.index + i * tiling_.panel.whole.index_stride,
                         element_for_check(stored + i * size_of(plan_.z.dtype), plan_.z.dtype, !watch_.nan)};
      if (std::isfinite(element.value)) continue;
      const bool may_be_ignored = watch_.only_new || watch_.intended != 0;
      const bool may_lead = may_be_ignored || !findings.first || element.index < findings.first->index;
      if ((watch_.covers(element.value) && may_lead) ||
          !findings.sources_seen.has(non_finite_kind_of(element.value))) {
        element.operands[x_slot] = worst_in_tad(plan_.x, x_slot, panel, i);
        if (plan_.has_y()) element.operands[y_slot] = worst_in_tad(plan_.y, y_slot, panel, i);
        findings.sources_seen.add(element);
      }
      findings.count(element, watch_);
    }
  }

  [[nodiscard]] std::optional<double> worst_in_tad(const View& view, Slot slot, const Odometer& panel,
                                                   std::int64_t place) const {
    const std::int64_t offset = panel.offsets[slot] + place * tiling_.panel.whole.strides[slot];
    WorstValue worst(plan_.skips_nan);
    Loop lines = plan_.reduced;
    const Cut line(lines, main_axis(lines), checked_piece);
    Odometer block(lines, 0);
    for (std::int64_t i = 0; i < lines.size && !worst.is_nan(); ++i, block.advance()) {
      worst.scan(address_of(view) + (offset + block.offsets[slot]) * size_of(view.dtype),
                 line.length_at(block), line.whole.strides[slot], view.dtype);
    }
    return worst.value();
  }

  const ReducePlan& plan_;
  Watch watch_;
  const MakeTileSource* make_source_;
  ReductionTiling tiling_;
  std::int64_t widest_panel_ = tiling_.panel.piece;
};

class TiledRowReduction final : public RowReduction {
 public:
  explicit TiledRowReduction(const ReducePlan& plan) : plan_(plan), reduction_(plan_, {}) {}

  void run(std::byte* x, std::int64_t rows, std::byte* z) override {
    Buffer input(x, Device::cpu());
    Buffer result(z, Device::cpu());
    plan_.x.buffer = &input;
    plan_.z.buffer = &result;
    if (std::exchange(rows_, rows) != rows) reduction_.keep_first(rows);
    static_cast<void>(reduction_.run(Team(1)));
    plan_.x.buffer = plan_.z.buffer = nullptr;
  }

 private:
  ReducePlan plan_;
  TiledReduction reduction_;
  std::int64_t rows_ = 0;
};

}  // namespace

template <>
Outcome run(const ReducePlan& plan, const RunOptions& options) {
  if (try_small_reduction(plan, options.watch.any())) return {};
  const Team team(Team::worth(plan.kept.size * plan.reduced.size, options.threads));
  Outcome outcome;
  if (plan.has_y() && try_all_pairs(plan, team)) return outcome;
  if (has_simpler_plan(plan)) {
    // The simpler plan would count the NaNs and Infs of complex numbers by their parts.
    const ReducePlan simpler = simpler_plan(plan);
    if (!TiledReduction(simpler, {.nan = true, .inf = true}).run(team).any()) return outcome;
  }
  outcome.findings = TiledReduction(plan, options.watch).run(team);
  return outcome;
}

void reduce_tiles(const ReducePlan& plan, int threads, const MakeTileSource& source) {
  const Team team(Team::worth(plan.kept.size * plan.reduced.size, threads));
  static_cast<void>(TiledReduction(plan, {}, &source).run(team));
}

std::unique_ptr<RowReduction> make_row_reduction(const ReducePlan& plan) {
  return std::make_unique<TiledRowReduction>(plan);
}

}  // namespace opx::cpu
