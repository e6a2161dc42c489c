// A reduction is cut two ways: the results into panels, and each panel's TADs into blocks. A kernel reduces
// a block to a row of partial results, and those join in a tree that depends on the number of blocks alone.
// That gives the log n error, and the same bits however the blocks are shared among threads.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "array/convert.hpp"
#include "backends/cpu/drivers.hpp"
#include "backends/cpu/judge.hpp"
#include "backends/cpu/odometer.hpp"
#include "backends/cpu/partial_tree.hpp"
#include "backends/cpu/spread.hpp"
#include "backends/cpu/threads.hpp"
#include "backends/cpu/tiles.hpp"

namespace opx::cpu {
namespace {

/// An axis shorter than this doesn't fill enough vectors to be worth running along.
constexpr std::int64_t short_axis = 16;
/// A row that is used where it lies should be long, since the prefetcher starts afresh on each.
constexpr std::int64_t vectors_in_a_row = 16384;
/// A gathered block fits L1.
constexpr std::int64_t block_bytes = std::int64_t{16} << 10U;

/// The extremes of bools are matches, and a search for one can stop early.
Reducing as_run(const ReducePlan& plan) {
  static const Intervals& is_false = *new Intervals{{0, 0}};
  static const Intervals& is_true = *new Intervals{{0, 0}, true};
  if (plan.x.dtype != DType::boolean || plan.compute != DType::u8) return plan;
  switch (plan.reduction) {
    case Reduction::max: return {Reduction::any, plan.compute, 0, &is_true};
    case Reduction::min: return {Reduction::all, plan.compute, 0, &is_true};
    case Reduction::argmax: return {plan.reduction, plan.compute, 0, &is_true};
    case Reduction::argmin: return {plan.reduction, plan.compute, 0, &is_false};
    default: return plan;
  }
}

Reducer find_reducer(const Reducing& plan, DType stored) {
  switch (plan.reduction) {
    case Reduction::var:
    case Reduction::stddev:
    case Reduction::norm2: return squares_reducer(plan.reduction, plan.compute);
    case Reduction::summation: return summation_reducer(plan.summation, plan.compute);
    default:
      if (counts_matches(plan.reduction) || finds_match(plan.reduction) ||
          (stored == DType::boolean && finds_extreme(plan.reduction)))
        return match_reducer(plan.reduction, plan.compute);
      return (finds_extreme(plan.reduction) ? index_reducer : fold_reducer)(plan.reduction, plan.compute);
  }
}

/// The innermost axis that isn't short, else the longest.
std::size_t main_axis(Loop& loop) {
  Cut::ensure_axis(loop, 0);
  const auto* const best =
      std::max_element(loop.begin(), loop.end(), [](const Axis& left, const Axis& right) {
        return std::min(left.extent, short_axis) < std::min(right.extent, short_axis);
      });
  return static_cast<std::size_t>(best - loop.begin());
}

/// Rows that lie far apart are each a stream to the prefetcher, while close ones would muddle it.
std::size_t farthest_axis(Loop& loop) {
  std::size_t axis = loop.rank - 1;
  while (axis > 0 && (loop.axes[axis].extent < short_axis / 2 || loop.axes[axis].strides[x_slot] == 0))
    --axis;
  return axis > 0 ? axis : main_axis(loop);
}

class TiledReduction {
 public:
  using MakeSource = std::function<std::unique_ptr<TileSource>()>;

  TiledReduction(const ReducePlan& plan, Watch watch, const MakeSource* make_source = nullptr)
      : plan_(plan),
        watch_(watch),
        make_source_(make_source),
        reducing_(as_run(plan)),
        reducer_(find_reducer(reducing_, plan.x.dtype)),
        panels_(plan.kept),
        blocks_(plan.reduced) {
    if (!gives_index(plan.reduction) && !plan.has_y()) spread_ = Spread::of(panels_, blocks_);
    const std::size_t kept_axis = spread_.ways > 1 ? 0 : main_axis(panels_);
    const std::size_t reduced_axis = spread_.ways > 1 ? farthest_axis(blocks_) : main_axis(blocks_);
    const Axis kept = panels_.axes[kept_axis];
    const Axis reduced = blocks_.axes[reduced_axis];
    const std::int64_t kept_step = std::abs(kept.strides[x_slot]);
    const std::int64_t reduced_step = std::abs(reduced.strides[x_slot]);
    const bool kept_is_inner = kept_step != 0 && (reduced_step == 0 || kept_step < reduced_step);
    const bool some_short =
        kept.extent < (kept_is_inner ? short_axis / 2 : short_axis) || reduced.extent < short_axis;
    along_ = some_short ? reduced.extent >= kept.extent || reduced.extent >= short_axis : !kept_is_inner;

    const std::int64_t area = block_bytes / size_of(plan.compute);
    const auto serves_directly = [&](const Axis& axis) {
      return stored_dtype() == plan.compute && axis.strides[x_slot] == 1 &&
             (!plan.has_y() || axis.strides[y_slot] == 1);
    };
    std::int64_t length = 0;
    std::int64_t width = 0;
    if (spread_.ways > 1) {
      along_ = false;
      width = std::min(kept.extent, widest_panel / spread_.ways);
      length = std::clamp<std::int64_t>(area / (width * spread_.ways), 8, max_rows_across);
    } else if (along_) {
      // Interleaved TADs are taken together, so that memory is read once.
      const std::int64_t together = kept_is_inner ? kept.extent : 1;
      const bool direct = serves_directly(reduced);
      length = std::min(reduced.extent, vectors_in_a_row * reducer_.lanes);
      if (!direct) length = std::min(length, round_up(area / together, max_vector_bytes));
      width = std::max(together, (direct ? Team::least_share : area) / length);
      width = std::min(width, std::max(together, widest_panel));
    } else {
      const bool direct = serves_directly(kept);
      // Rows far apart are each a stream to the prefetcher, and may share a cache set.
      length = std::min(reduced.extent, std::clamp<std::int64_t>(area / kept.extent, 8, max_rows_across));
      // Memory wants long runs more than a converted block needs L1.
      width = kept.strides[x_slot] == 1 ? widest_panel
                                        : std::min(widest_panel, round_up(area / length, max_vector_bytes));
      if (!direct) width = std::min(width, widest_panel / 4);
    }
    panel_ = Cut(panels_, kept_axis, width);
    block_ = Cut(blocks_, reduced_axis, length);
    plane_bytes_ = round_up(panel_.piece * spread_.ways, max_vector_bytes) * 8 + max_vector_bytes;
    is_records_ = reducer_.across_records != nullptr && make_source == nullptr && !along_ &&
                  spread_.ways == 1 && serves_directly(reduced) && reduced.extent <= max_record_fields &&
                  kept.strides[x_slot] == reduced.extent && reduced.extent > 1;
    reduces_into_z_ = blocks_.size == 1 && spread_.ways == 1 && reducer_.planes == 1 &&
                      reducer_.finish == nullptr && reducer_.answer == plan.z.dtype &&
                      kept.strides[z_slot] == 1;
    // Later blocks may have earlier positions, unless the TAD is one line.
    if (gives_index(plan.reduction) && blocks_.rank > 1) reducer_.is_settled = nullptr;
  }

  [[nodiscard]] Findings run(const Team& team) const {
    const std::int64_t enough_tasks = std::int64_t{team.size()} * 8;
    if (team.size() > 1 && panels_.size < enough_tasks && blocks_.size > 1) {
      const std::int64_t even_share = divide_up(blocks_.size, divide_up(enough_tasks, panels_.size));
      return run_in_chunks(team,
                           static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(even_share))));
    }
    return team.share(panels_.size, [this](std::int64_t begin, std::int64_t end) {
      Inputs operands = inputs();
      const Partials room = scratch_room(blocks_.size);
      Findings findings;
      Odometer panel(panels_, begin);
      for (std::int64_t i = begin; i < end; ++i, panel.advance())
        deliver(reduce(operands, panel, 0, blocks_.size, room_for(panel, room)), operands, panel, findings);
      return findings;
    });
  }

 private:
  struct Inputs {
    std::array<TiledOperand, 2> arrays;
    /// If there is one, it stands in for x.
    std::unique_ptr<TileSource> source;
  };

  [[nodiscard]] Strides strides_of(Slot slot) const {
    const std::int64_t kept = spread_.ways > 1 ? 1 : panel_.whole.strides[slot];
    const std::int64_t reduced = block_.whole.strides[slot];
    return along_ ? Strides{kept, reduced} : Strides{reduced, kept};
  }

  /// There are too few panels to share, so each is cut into subtrees of `chunk` blocks.
  [[nodiscard]] Findings run_in_chunks(const Team& team, std::int64_t chunk) const {
    const std::int64_t chunks = divide_up(blocks_.size, chunk);
    const std::int64_t tasks = panels_.size * chunks;
    const auto row_bytes = static_cast<std::size_t>(reducer_.planes * plane_bytes_);
    const std::shared_ptr<Buffer> subtrees =
        allocate_host_buffer(static_cast<std::size_t>(tasks) * row_bytes);
    std::vector<std::int64_t> counts(static_cast<std::size_t>(tasks));
    Findings findings = team.share(tasks, [&](std::int64_t begin, std::int64_t end) {
      Inputs operands = inputs();
      const Partials room = scratch_room(chunk);
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t first = task % chunks * chunk;
        const Partials root = reduce(operands, Odometer(panels_, task / chunks), first,
                                     std::min(first + chunk, blocks_.size), room);
        std::memcpy(subtrees->address() + task * row_bytes, root.data, row_bytes);
        counts[task] = root.count;
      }
      return Findings();
    });
    Odometer panel(panels_, 0);
    Inputs operands = inputs();
    for (std::int64_t task = 0; task < tasks; panel.advance()) {
      Tree tree(reducer_, scratch_room(chunks), panel_.length_at(panel) * spread_.ways);
      for (std::int64_t i = 0; i < chunks; ++i, ++task) {
        std::memcpy(tree.next().data, subtrees->address() + task * row_bytes, row_bytes);
        tree.push(counts[task]);
      }
      deliver(tree.root(), operands, panel, findings);
    }
    return findings;
  }

  /// A bool's byte is a u8 already.
  [[nodiscard]] DType stored_dtype() const {
    return plan_.x.dtype == DType::boolean ? DType::u8 : plan_.x.dtype;
  }

  [[nodiscard]] Inputs inputs() const {
    const auto input = [this](const View& view, Slot slot, Scratch kind) {
      return TiledOperand({view.buffer, view.offset, stored_dtype()}, strides_of(slot), plan_.compute, kind);
    };
    return {{input(plan_.x, x_slot, Scratch::x_tile), input(plan_.y, y_slot, Scratch::y_tile)},
            make_source_ != nullptr ? (*make_source_)() : nullptr};
  }

  [[nodiscard]] Partials scratch_room(std::int64_t leaves) const {
    return {scratch(Scratch::partials, Tree::depth(leaves) * reducer_.planes * plane_bytes_), plane_bytes_,
            0};
  }

  [[nodiscard]] Partials room_for(const Odometer& panel, const Partials& scratch) const {
    // Across a narrower panel, a kernel writes a whole vector.
    if (!reduces_into_z_ || (!along_ && panel_.length_at(panel) < reducer_.lanes)) return scratch;
    return {address_of(plan_.z) + panel.offsets[z_slot] * size_of(plan_.z.dtype), 0, 0};
  }

  Partials reduce(Inputs& operands, const Odometer& panel, std::int64_t begin, std::int64_t end,
                  Partials room) const {
    const std::int64_t width = panel_.length_at(panel) * spread_.ways;
    Tree tree(reducer_, room, width);
    Odometer block(blocks_, begin);
    for (std::int64_t i = begin; i < end; ++i, block.advance()) {
      const std::int64_t length = block_.length_at(block);
      const TileShape shape{along_ ? width : length, along_ ? length : width, false, reducer_.lanes};
      const auto read = [&](Slot slot) {
        const std::int64_t offset = panel.offsets[slot] + block.offsets[slot];
        return operands.source ? operands.source->read(offset, strides_of(slot), shape)
                               : operands.arrays[slot].read(offset, shape);
      };
      const bool as_records = is_records_ && width >= reducer_.lanes;
      const Tile x = as_records
                         ? operands.arrays[x_slot].in_place(panel.offsets[x_slot] + block.offsets[x_slot])
                         : read(x_slot);
      const Tile y = plan_.has_y() ? read(y_slot) : x;
      const Reducer::BlockKernel kernel = as_records ? reducer_.across_records
                                          : along_   ? reducer_.along
                                                     : reducer_.across;
      kernel({x.data, x.pitch, shape.rows, shape.columns, block.index, block_.whole.index_stride, &reducing_,
              y.data, y.pitch, tree.largest()},
             tree.next());
      const bool is_settled = reducer_.is_settled != nullptr && reducer_.is_settled(tree.next(), width);
      tree.push(length);
      if (is_settled) break;
    }
    return tree.root();
  }

  /// Joins the partial results that a `Spread` gave each TAD, and the rows that it left over.
  [[gnu::noinline]] Partials gather_ways(const Partials& wide, Inputs& operands,
                                         const Odometer& panel) const {
    const std::int64_t width = panel_.length_at(panel);
    const std::int64_t size = size_of(reducer_.answer);
    const std::int64_t plane_bytes = round_up(width, max_vector_bytes) * 8 + max_vector_bytes;
    Tree tree(reducer_,
              {scratch(Scratch::ways, Tree::depth(2 * spread_.ways) * reducer_.planes * plane_bytes),
               plane_bytes, 0},
              width);
    for (std::int64_t way = 0; way < spread_.ways; ++way) {
      copy_block(wide.data + way * spread_.way_step * size, {wide.plane_bytes / size, spread_.tad_step},
                 tree.next().data, {plane_bytes / size, 1}, reducer_.planes, width, size);
      tree.push(wide.count);
    }
    for (std::int64_t row = plan_.reduced.size - spread_.left_over; row < plan_.reduced.size;) {
      const TileShape shape{std::min(max_rows_across, plan_.reduced.size - row), width, false,
                            reducer_.lanes};
      const std::int64_t offset = panel.offsets[x_slot] + row * width;
      const Tile x = operands.source ? operands.source->read(offset, {width, 1}, shape)
                                     : TiledOperand({plan_.x.buffer, plan_.x.offset, stored_dtype()},
                                                    {width, 1}, plan_.compute, Scratch::x_tile)
                                           .read(offset, shape);
      reducer_.across({x.data, x.pitch, shape.rows, width, 0, 0, &reducing_, x.data, x.pitch}, tree.next());
      tree.push(shape.rows);
      row += shape.rows;
    }
    return tree.root();
  }

  void deliver(Partials results, Inputs& operands, const Odometer& panel, Findings& findings) const {
    const std::int64_t width = panel_.length_at(panel);
    if (spread_.ways > 1) results = gather_ways(results, operands, panel);
    if (reducer_.finish != nullptr) reducer_.finish(results, width, plan_);
    const TiledOperand z(plan_.z, {0, panel_.whole.strides[z_slot]}, reducer_.answer, Scratch::z_tile);
    const Tile stored = z.commit({results.data, width}, panel.offsets[z_slot], {1, width});
    if (watch_.any() && has_nonfinite(stored.data, width, plan_.z.dtype))
      judge_panel(stored.data, panel, findings);
  }

  [[gnu::noinline]] void judge_panel(const std::byte* stored, const Odometer& panel,
                                     Findings& findings) const {
    for (std::int64_t i = 0; i < panel_.length_at(panel); ++i) {
      BadElement element{panel.index + i * panel_.whole.index_stride,
                         judged_element(stored + i * size_of(plan_.z.dtype), plan_.z.dtype, !watch_.nan)};
      if (std::isfinite(element.value)) continue;
      const bool may_lead = watch_.only_new || !findings.first || element.index < findings.first->index;
      if ((watch_.covers(element.value) && may_lead) || !findings.sightings.has(flaw_of(element.value))) {
        element.operands[x_slot] = worst_in_tad(plan_.x, x_slot, panel, i);
        if (plan_.has_y()) element.operands[y_slot] = worst_in_tad(plan_.y, y_slot, panel, i);
        findings.sightings.add(element);
      }
      findings.count(element, watch_);
    }
  }

  [[nodiscard]] std::optional<double> worst_in_tad(const View& view, Slot slot, const Odometer& panel,
                                                   std::int64_t place) const {
    const std::int64_t offset = panel.offsets[slot] + place * panel_.whole.strides[slot];
    WorstValue worst(plan_.skips_nan);
    Loop lines = plan_.reduced;
    const Cut line(lines, main_axis(lines), block_bytes);
    Odometer block(lines, 0);
    for (std::int64_t i = 0; i < lines.size && !worst.is_nan(); ++i, block.advance()) {
      worst.scan(address_of(view) + (offset + block.offsets[slot]) * size_of(view.dtype),
                 line.length_at(block), line.whole.strides[slot], view.dtype);
    }
    return worst.value();
  }

  const ReducePlan& plan_;
  Watch watch_;
  const MakeSource* make_source_;
  Reducing reducing_;
  Reducer reducer_;
  Loop panels_;
  Loop blocks_;
  Cut panel_;
  Cut block_;
  /// A TAD lies along a tile's rows, rather than down its columns.
  bool along_;
  /// Each TAD is a few elements that the next TAD follows, like the coordinates of points.
  bool is_records_;
  /// A panel's one block gives the results as they are stored.
  bool reduces_into_z_;
  Spread spread_;
  std::int64_t plane_bytes_;
};

}  // namespace

Outcome run_reduce(const ReducePlan& plan, const RunOptions& options) {
  const Team team(Team::worth(plan.kept.size * plan.reduced.size, options.threads));
  Outcome outcome;
  outcome.findings = TiledReduction(plan, options.watch).run(team);
  return outcome;
}

void reduce_tiles(const ReducePlan& plan, int threads,
                  const std::function<std::unique_ptr<TileSource>()>& source) {
  const Team team(Team::worth(plan.kept.size * plan.reduced.size, threads));
  static_cast<void>(TiledReduction(plan, {}, &source).run(team));
}

}  // namespace opx::cpu
