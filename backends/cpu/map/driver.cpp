#include <hwy/cache_control.h>

#include <algorithm>
#include <array>

#include "backends/backend.hpp"
#include "backends/cpu/map/arithmetic.hpp"
#include "backends/cpu/map/span_runner.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/split_results.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

/// The elements of a tile whose operands are used in place. Such tiles only share work among threads.
constexpr std::int64_t direct_tile = 16384;
/// The bytes of one gathered operand's tile, chosen so that all the tiles fit L1.
constexpr std::int64_t gathered_tile_bytes = 8192;
/// A transposed operand is read down a tile's columns while the others are read along its rows, and memory
/// wants long runs both ways. So such a tile stays in L2, beside what passes through it meanwhile.
constexpr std::int64_t transposed_tile_bytes = std::int64_t{128} << 10U;
constexpr std::int64_t transposed_run_bytes = 512;
/// The rows of such a tile are too short for the hardware to prefetch, so a kernel fetches this far ahead.
constexpr std::int64_t rows_fetched_ahead = 2;
/// From this length on, a call for each row costs less than filling the rows with a broadcast column.
constexpr std::int64_t least_repeating_row_bytes = 1536;
/// Shorter rows are joined into one span.
constexpr std::int64_t short_row = 48;
/// Shorter rows are joined too, if that takes little more gathering.
constexpr std::int64_t medium_row_bytes = 2048;
/// From this length on, a call for each row costs next to nothing.
constexpr std::int64_t long_span = 2048;
/// A copy that transposes up to this many bytes stays in the cache, and needs no tile in between.
constexpr std::int64_t directly_transposed_bytes = std::int64_t{256} << 10U;

/// A smaller map never follows a team, and doesn't pay for asking.
constexpr std::int64_t least_following_size = 4096;

/// Returns the element count to give `Team::worth`. A map does more work for each element than a reduction
/// does, unless the elements are narrow.
std::int64_t work_of(const MapPlan& plan) {
  return plan.loop.size * (size_of(plan.views[x_slot].dtype) >= 4 ? 2 : 1);
}

/// Whether the kernel can run along `axis` in the operands' own memory.
bool runs_in_place(const MapPlan& plan, const SpanRunner& runner, const Axis& axis) {
  for (std::size_t slot = 0; slot < plan.inputs; ++slot) {
    const bool suits = axis.strides[slot] == 1 || (axis.strides[slot] == 0 && runner.is_formula);
    if (!suits || plan.views[slot].dtype != runner.input) return false;
  }
  return plan.views[z_slot].dtype == runner.output && axis.strides[z_slot] == 1;
}

/// Whether each operand has its rows one after another, is broadcast, or has to be gathered anyway.
bool rows_join_cheaply(const MapPlan& plan, const Axis& along, const Axis& down) {
  const bool is_long = along.extent * size_of(plan.views[x_slot].dtype) >= least_repeating_row_bytes;
  const auto joins = [&](std::size_t slot) {
    if (is_long && along.strides[slot] == 0) return down.strides[slot] == 0;
    return along.strides[slot] != 1 || down.strides[slot] == 0 || down.strides[slot] == along.extent;
  };
  for (std::size_t slot = 0; slot < plan.inputs; ++slot) {
    if (!joins(slot)) return false;
  }
  return down.extent > 1 && joins(z_slot);
}

bool is_in_place(const MapPlan& plan) {
  for (std::size_t slot = 0; slot < plan.inputs; ++slot) {
    if (address_of(plan.views[slot]) == address_of(plan.views[z_slot])) return true;
  }
  return false;
}

/// Returns a kernel that takes all of a tile's rows at once, or null if spans serve the plan better.
RowsKernel choose_rows_kernel(const MapPlan& plan, const SpanRunner& runner, const Axis& along,
                              const Axis& down) {
  if (plan.kind != MapKind::formula || plan.inputs != 2 || down.extent == 1 || along.extent >= long_span)
    return nullptr;
  if (along.extent * size_of(runner.input) < least_row_bytes || !runs_in_place(plan, runner, along))
    return nullptr;
  if (runner.stream && along.extent * size_of(runner.input) >= medium_row_bytes) return nullptr;
  // Its results are classified only after they are stored, a row at a time.
  if (runner.watch.any() && (runner.watch.intended != 0 || is_in_place(plan))) return nullptr;
  const bool x_repeats = along.strides[x_slot] == 0;
  const bool y_repeats = along.strides[y_slot] == 0;
  // A short row that is broadcast down many tiles is gathered only once.
  if (along.extent < short_row && !x_repeats && !y_repeats &&
      along.extent * down.extent * size_of(runner.input) > 2 * gathered_tile_bytes &&
      rows_join_cheaply(plan, along, down))
    return nullptr;
  return rows_kernel(plan.formula, runner.input, x_repeats, y_repeats);
}

/// A row that isn't aligned begins and ends with ordinary stores, which would hold up the streaming ones.
void fetch_unstreamed_ends(const std::byte* row, std::int64_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(row) % max_vector_bytes == 0) return;
  __builtin_prefetch(row);
  for (std::int64_t i = bytes - 1; i >= std::max<std::int64_t>(bytes - 2 * max_vector_bytes, 0); i -= 64)
    __builtin_prefetch(row + i);
}

/// A plan cut into two-dimensional tiles, whose columns follow the result's innermost axis.
class TiledMap {
 public:
  /// The tiles are cut so that they can be shared evenly among that many `parts`.
  TiledMap(const MapPlan& plan, const SpanRunner& runner, int parts)
      : plan_(plan), runner_(runner), tiles_(plan.loop) {
    Cut::ensure_axis(tiles_, 1);
    const std::size_t transposed = transposed_axis(tiles_);
    const std::size_t row_axis = std::max<std::size_t>(transposed, 1);
    const Axis& along = tiles_.axes[0];
    const Axis& down = tiles_.axes[row_axis];
    const std::int64_t width = along.extent;
    const std::int64_t gathered_tile =
        gathered_tile_bytes / std::max(size_of(runner.input), size_of(runner.output));
    const std::int64_t medium_row = medium_row_bytes / size_of(runner.input);
    const bool has_spans = runs_in_place(plan, runner, along);

    rows_kernel_ = choose_rows_kernel(plan, runner, along, down);
    copies_blocks_ = plan.kind == MapKind::convert && runner.is_formula && !runner.stream &&
                     !(has_spans && width >= medium_row) && !is_in_place(plan) &&
                     (transposed == 0 || plan.loop.size * size_of(runner.input) <= directly_transposed_bytes);
    // The check of masks costs more for each span than a kernel does.
    const std::int64_t widest_joined =
        std::min(gathered_tile / 2, runner.watch.intended != 0 ? gathered_tile : medium_row - 1);
    const bool has_whole_rows = transposed == 0 || width * down.extent <= gathered_tile;
    flat_ = rows_kernel_ == nullptr && (width < short_row || (width <= widest_joined && has_whole_rows &&
                                                              rows_join_cheaply(plan, along, down)));

    std::int64_t area = !flat_ && (has_spans || copies_blocks_) ? direct_tile : gathered_tile;
    if (parts > 1) area = divide_up(plan.loop.size, parts * divide_up(plan.loop.size, parts * area));
    std::int64_t columns = area;
    if (transposed != 0) {
      const std::int64_t size = size_of(runner.input);
      const std::int64_t rows =
          std::min(down.extent, transposed_run_bytes / size_of(plan.views[x_slot].dtype));
      // A short side brings the runs of the other together.
      if (!flat_ && rows >= short_row) area = transposed_tile_bytes / size;
      fetches_rows_ = !flat_ && rows >= short_row && width > area / rows;
      columns = round_up(std::max<std::int64_t>(area / rows, 1), max_vector_bytes);
    }
    columns_ = Cut(tiles_, 0, columns);
    rows_ = Cut(tiles_, row_axis, std::max<std::int64_t>(area / columns_.piece, 1));
  }

  [[nodiscard]] std::int64_t tile_count() const { return tiles_.size; }

  Findings operator()(std::int64_t begin, std::int64_t end) const {
    if (copies_blocks_) return copy_tiles(begin, end);
    if (rows_kernel_ != nullptr) return run_rows(begin, end);
    std::array<TiledOperand, slot_count> operands{
        operand(x_slot, Scratch::x_tile), operand(y_slot, Scratch::y_tile), operand(w_slot, Scratch::w_tile),
        operand(z_slot, Scratch::z_tile)};
    Findings findings;
    Odometer place(tiles_, begin);
    for (std::int64_t tile = begin; tile < end; ++tile, place.advance()) run_tile(operands, place, findings);
    if (runner_.stream) hwy::FlushStream();
    return findings;
  }

 private:
  [[nodiscard]] Strides strides_of(Slot slot) const {
    return {rows_.whole.strides[slot], columns_.whole.strides[slot]};
  }

  [[nodiscard]] std::byte* corner(Slot slot, const Odometer& place) const {
    return address_of(plan_.views[slot]) + place.offsets[slot] * size_of(runner_.input);
  }

  [[nodiscard]] SpanIndex index_at(const Odometer& place, std::int64_t row) const {
    return {place.index + row * rows_.whole.index_stride,
            columns_.length_at(place),
            {rows_.whole.index_stride, columns_.whole.index_stride}};
  }

  [[nodiscard]] Findings copy_tiles(std::int64_t begin, std::int64_t end) const {
    Odometer place(tiles_, begin);
    for (std::int64_t tile = begin; tile < end; ++tile, place.advance()) {
      copy_block(corner(x_slot, place), strides_of(x_slot), corner(z_slot, place), strides_of(z_slot),
                 rows_.length_at(place), columns_.length_at(place), size_of(runner_.input));
    }
    return {};
  }

  [[nodiscard]] Findings run_rows(std::int64_t begin, std::int64_t end) const {
    const std::int64_t size = size_of(runner_.input);
    Findings findings;
    Odometer place(tiles_, begin);
    for (std::int64_t tile = begin; tile < end; ++tile, place.advance()) {
      const MapRows block{corner(x_slot, place),  corner(y_slot, place),    corner(z_slot, place),
                          strides_of(x_slot).row, strides_of(y_slot).row,   strides_of(z_slot).row,
                          rows_.length_at(place), columns_.length_at(place)};
      if (rows_kernel_(block) || !runner_.watch.any()) continue;
      for (std::int64_t row = 0; row < block.rows; ++row) {
        runner_.classify_stored({.x = block.x + row * block.x_pitch * size,
                                 .y = block.y + row * block.y_pitch * size,
                                 .z = block.z + row * block.z_pitch * size,
                                 .count = block.columns,
                                 .x_repeats = repeats(x_slot),
                                 .y_repeats = repeats(y_slot)},
                                runner_.output, index_at(place, row), findings);
      }
    }
    return findings;
  }

  [[nodiscard]] TiledOperand operand(Slot slot, Scratch kind) const {
    View view = plan_.views[slot];
    if (view.buffer == nullptr && plan_.has_wide_numbers) view.dtype = DType::f32;
    return {view, strides_of(slot), slot == z_slot ? runner_.output : runner_.input, kind};
  }

  [[nodiscard]] bool repeats(Slot slot) const {
    return runner_.is_formula && columns_.whole.strides[slot] == 0 &&
           (!flat_ || rows_.whole.strides[slot] == 0);
  }

  void run_tile(std::array<TiledOperand, slot_count>& operands, const Odometer& place,
                Findings& findings) const {
    const TileShape shape{rows_.length_at(place), columns_.length_at(place), flat_};
    const auto read = [&](Slot slot) {
      if (slot >= plan_.inputs) return Tile{nullptr, 0};
      return operands[slot].read(place.offsets[slot],
                                 repeats(slot) ? TileShape{flat_ ? 1 : shape.rows, 1} : shape);
    };
    const Tile x = read(x_slot);
    const Tile y = read(y_slot);
    const Tile w = read(w_slot);
    TiledOperand& result = operands[z_slot];
    const bool writes = plan_.kind != MapKind::inspect;
    const Tile z =
        writes ? result.target(place.offsets[z_slot], shape) : result.read(place.offsets[z_slot], shape);

    const std::int64_t spans = flat_ ? 1 : shape.rows;
    const bool stream =
        runner_.stream && result.serves_directly(shape) && x.data != z.data && y.data != z.data;
    const auto span_at = [&](std::int64_t row, Tile target, DType dtype) {
      return MapSpan{.x = x.data + row * x.pitch * size_of(runner_.input),
                     .y = y.data + row * y.pitch * size_of(runner_.input),
                     .w = w.data + row * w.pitch * size_of(runner_.input),
                     .z = target.data + row * target.pitch * size_of(dtype),
                     .count = flat_ ? shape.rows * shape.columns : shape.columns,
                     .condition = plan_.condition,
                     .parameters = plan_.parameters,
                     .x_repeats = repeats(x_slot),
                     .y_repeats = repeats(y_slot),
                     .w_repeats = repeats(w_slot),
                     .stream = stream};
    };
    const auto lies_in_place = [&](Slot slot) { return operands[slot].serves_directly(shape); };
    const Tile fetched = lies_in_place(x_slot) ? x : plan_.inputs > 1 && lies_in_place(y_slot) ? y : Tile{};
    const bool fetches_result = !stream && lies_in_place(z_slot);
    for (std::int64_t row = 0; writes && row < spans; ++row) {
      MapSpan span = span_at(row, z, runner_.output);
      if (const std::int64_t later = row + rows_fetched_ahead; fetches_rows_ && later < spans) {
        const std::byte* const target = z.data + later * z.pitch * size_of(runner_.output);
        span.fetched = {fetched.data + later * fetched.pitch * size_of(runner_.input), nullptr};
        if (fetches_result) span.fetched[fetched.data != nullptr ? 1 : 0] = target;
        if (stream) fetch_unstreamed_ends(target, span.count * size_of(runner_.output));
      }
      runner_.run(span, index_at(place, row), findings);
    }

    const Tile stored = writes ? result.commit(z, place.offsets[z_slot], shape) : z;
    const DType dtype = plan_.views[z_slot].dtype;
    for (std::int64_t row = 0; runner_.watch_after && row < spans; ++row) {
      runner_.classify_stored(span_at(row, stored, dtype), dtype, index_at(place, row), findings);
    }
  }

  const MapPlan& plan_;
  const SpanRunner& runner_;
  Loop tiles_;
  Cut columns_;
  Cut rows_;
  bool flat_;
  bool fetches_rows_ = false;
  /// The plan is a copy, whose tiles go straight from x to z.
  bool copies_blocks_;
  RowsKernel rows_kernel_;
};

/// Returns the size of the team whose caches hold an operand, if the plan should follow it, or else 1.
[[gnu::noinline]] int team_to_follow(const MapPlan& plan, int allowed) {
  SplitResults& split = split_results();
  if (split.is_empty() || plan.inputs == 0 || plan.kind == MapKind::inspect) return 1;
  const View& x = plan.views[x_slot];
  const View& y = plan.views[plan.inputs > 1 ? y_slot : x_slot];
  const int size = split.team_for(address_of(x), address_of(y), plan.loop.size * size_of(x.dtype), allowed);
  split.note_follower(address_of(plan.views[z_slot]), size);
  return size;
}

[[gnu::noinline]] Findings run_tiled(const MapPlan& plan, const RunOptions& options, int followed) {
  const SpanRunner runner(plan, options.watch);
  const TiledMap tiled(plan, runner, followed);
  return Team(std::max(followed, Team::worth(work_of(plan), options.threads)))
      .share(tiled.tile_count(), tiled);
}

/// Returns false if the tiled path must do the conversion, or redo it to classify a NaN or Inf.
[[gnu::noinline]] bool convert_line(const MapPlan& plan, Watch watch) {
  const DType from = plan.views[x_slot].dtype;
  const DType to = plan.views[z_slot].dtype;
  const MapSpan span{.x = address_of(plan.views[x_slot]),
                     .z = address_of(plan.views[z_slot]),
                     .count = plan.loop.size,
                     .x_repeats = plan.loop.axes[0].strides[x_slot] == 0};
  if (from == to) return copy_kernel(from)(span) == span.count;
  if (span.x_repeats || span.x == span.z) return false;
  cast_kernel(from, to)(span);
  if (!watch.any()) return true;
  return !(hides_non_finite(from, to) ? has_nonfinite(span.x, span.count, from)
                                      : has_nonfinite(span.z, span.count, to));
}

[[gnu::noinline]] Findings resume_line(const MapPlan& plan, Watch watch, MapSpan& span, std::int64_t done) {
  Findings findings;
  SpanRunner(plan, watch).resume(span, done, {0, plan.loop.size, {0, 1}}, 0, findings);
  return findings;
}

}  // namespace

template <>
Outcome run(const MapPlan& plan, const RunOptions& options) {
  const DType dtype = plan.views[x_slot].dtype;
  const bool may_follow = plan.loop.size >= least_following_size && options.threads > 1;
  const int followed = may_follow ? team_to_follow(plan, options.threads) : 1;
  // Most small ops are one span for one thread, and cutting tiles would take longer than they do.
  const bool is_small_line = plan.one_line && plan.loop.size < Team::least_share && followed == 1;
  if (!is_small_line || plan.kind != MapKind::formula || dtypes::halves.has(dtype) || plan.inputs > 2) {
    if (is_small_line && plan.kind == MapKind::convert && convert_line(plan, options.watch)) return {};
    return {.findings = run_tiled(plan, options, followed)};
  }
  const Axis& line = plan.loop.axes[0];
  MapSpan span{.x = address_of(plan.views[x_slot]),
               .y = plan.inputs == 2 ? address_of(plan.views[y_slot]) : nullptr,
               .z = address_of(plan.views[z_slot]),
               .count = line.extent,
               .parameters = plan.parameters,
               .x_repeats = line.strides[x_slot] == 0,
               .y_repeats = line.strides[y_slot] == 0,
               .watch = options.watch.any()};
  const std::int64_t done = formula_kernel(plan.formula, compute_dtype(dtype))(span);
  return {.findings = done == line.extent ? Findings() : resume_line(plan, options.watch, span, done)};
}

}  // namespace opx::cpu
