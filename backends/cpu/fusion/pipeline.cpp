#include "backends/cpu/fusion/pipeline.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "backends/cpu/map/span_runner.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

using StageKind = Program::Stage::Kind;

/// A transposed array is read in runs of this many bytes, if that fits the window.
constexpr std::int64_t window_run_bytes = 128;
constexpr std::int64_t window_bytes = std::int64_t{2} << 20U;

Axis axis_of(const Loop& loop, std::size_t axis) {
  return axis < loop.rank ? loop.axes[axis] : Axis{1, {}, 0};
}

std::int64_t reach_of(const FusedArray& array) {
  const std::int64_t size = size_of(array.view.dtype);
  const Axis row = axis_of(array.loop, 0);
  const std::int64_t down = std::abs(axis_of(array.loop, 1).strides[x_slot]);
  if (down == 0 || down >= std::abs(row.strides[x_slot])) return 0;
  return std::min(window_run_bytes / size, window_bytes / size / row.extent) * row.extent;
}

bool repeats_its_row(const FusedArray& array) {
  return array.loop.rank == 2 && array.loop.axes[1].strides[x_slot] == 0;
}

/// Calls `move(elements, strides, elements done so far, rows, columns)` for each block of a range.
template <class Move>
void for_each_block(const FusedArray& array, std::int64_t first, std::int64_t count, Move move) {
  const Axis row = axis_of(array.loop, 0);
  const Axis column = axis_of(array.loop, 1);
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t position = first + done;
    const std::int64_t columns = std::min(count - done, row.extent - position % row.extent);
    const std::int64_t rows_left = column.extent - position / row.extent % column.extent;
    const std::int64_t rows = columns < row.extent ? 1 : std::min((count - done) / columns, rows_left);
    move(address_of(array.view) + Odometer(array.loop, position).offsets[x_slot] * size_of(array.view.dtype),
         Strides{column.strides[x_slot], row.strides[x_slot]}, done, rows, columns);
    done += rows * columns;
  }
}

bool is_one_run(const FusedArray& array) {
  return array.loop.rank == 0 || (array.loop.rank == 1 && array.loop.axes[0].strides[x_slot] == 1);
}

/// Moves `count` elements of the pass, from `first` on, from an array to a row.
void gather_elements(const FusedArray& array, std::int64_t first, std::int64_t count, std::byte* row) {
  const std::int64_t size = size_of(array.view.dtype);
  for_each_block(array, first, count,
                 [&](std::byte* block, Strides strides, std::int64_t done, auto rows, auto columns) {
                   copy_block(block, strides, row + done * size, {columns, 1}, rows, columns, size);
                 });
}

void scatter_elements(const FusedArray& array, std::int64_t first, std::int64_t count, const std::byte* row) {
  const std::int64_t size = size_of(array.view.dtype);
  for_each_block(array, first, count,
                 [&](std::byte* block, Strides strides, std::int64_t done, auto rows, auto columns) {
                   copy_block(row + done * size, {columns, 1}, block, strides, rows, columns, size);
                 });
}

}  // namespace

Pipeline::Pipeline(const Program& program, std::atomic<bool>& found_non_finite)
    : program_(program), found_non_finite_(found_non_finite), operands_(program.registers.size()) {
  for (std::size_t place = 0; place < program.registers.size(); ++place) {
    if (program.registers[place].array != nullptr) windows_.push_back({place});
    if (program.registers[place].result != nullptr) targets_.push_back({place});
  }
  for (const Program::Stage& stage : program.stages) {
    Step& step = steps_.emplace_back(Step{&stage, std::vector<Instruction>(stage.code.size())});
    if (stage.kind == StageKind::reduction)
      step.reduction = make_row_reduction(program.plan.row_reductions[stage.step->array]);
  }
  for (Step& step : steps_) {
    const bool is_arithmetic = step.stage->kind == StageKind::arithmetic;
    const bool can_fetch = is_arithmetic || step.stage->kind == StageKind::formula;
    // The first of several stages has its own loads to wait for.
    const bool has_time = &step != steps_.data() || (is_arithmetic && steps_.size() == 1);
    if (can_fetch && has_time && !step.stage->per_row) fetchers_.push_back(&step);
  }
  // A function of one operand, such as exp, is the likeliest to be slow.
  std::stable_partition(fetchers_.begin(), fetchers_.end(),
                        [](const Step* step) { return step->stage->inputs.size() == 1; });
}

void Pipeline::start() {
  const std::vector<Program::Register>& registers = program_.registers;
  watches_ = program_.plan.checks_results();
  is_direct_ = steps_.size() == 1 && steps_[0].stage->outputs.size() == targets_.size();
  const auto bytes_of = [&](const Window& window) {
    return round_up((window.reach + 2 * program_.tile) * size_of(registers[window.place].dtype),
                    max_vector_bytes);
  };
  std::int64_t bytes = static_cast<std::int64_t>(program_.scratch_tiles) * program_.tile_bytes;
  for (Window& window : windows_) {
    const Program::Register& own = registers[window.place];
    window = {window.place, reach_of(*own.array),
              axis_of(own.array->loop, 0).strides[x_slot] == 0 && !own.is_read_whole};
    bytes += bytes_of(window);
    is_direct_ = is_direct_ && (is_one_run(*own.array) || (own.array->loop.rank == 1 && window.may_repeat));
  }
  std::byte* free = scratch(Scratch::pipeline, bytes);
  for (Window& window : windows_) window.data = std::exchange(free, free + bytes_of(window));
  const bool has_one_row = program_.tile == program_.plan.row_length;
  for (std::size_t place = 0; place < registers.size(); ++place) {
    const Program::Register& own = registers[place];
    // A number is only ever read.
    operands_[place] = own.number != nullptr
                           ? Operand{reinterpret_cast<std::byte*>(const_cast<Constant*>(own.number)), true}
                           : Operand{free + static_cast<std::int64_t>(own.scratch_tile) * program_.tile_bytes,
                                     own.per_row && has_one_row};
  }
  if (program_.plan.closing == nullptr) choose_targets();
  choose_prefetches();
}

void Pipeline::choose_targets() {
  streams_ = false;
  for (Target& target : targets_) {
    const Program::Register& own = program_.registers[target.place];
    std::byte* const z = address_of(own.result->view);
    const bool in_place = std::ranges::any_of(
        program_.plan.arrays, [z](const FusedArray& array) { return address_of(array.view) == z; });
    // A later stage may still read the input that an earlier result replaces.
    const bool is_direct = is_one_run(*own.result) && (!in_place || target.place == program_.last);
    target.direct = is_direct ? z : nullptr;
    is_direct_ = is_direct_ && is_direct;
    const std::int64_t size = size_of(own.dtype);
    const bool streams = is_direct && !in_place && !own.per_row && own.readers == 0 &&
                         program_.plan.size * size >= least_streamed_bytes &&
                         reinterpret_cast<std::uintptr_t>(z) % max_vector_bytes == 0 &&
                         program_.tile * size % max_vector_bytes == 0;
    operands_[target.place].is_streamed = streams;
    streams_ = streams_ || streams;
  }
}

void Pipeline::choose_prefetches() {
  auto window = windows_.begin();
  for (Step* const step : fetchers_) {
    for (std::optional<std::size_t>& fetched : step->fetched) {
      window = std::find_if(window, windows_.end(), [&](const Window& each) {
        const Program::Register& own = program_.registers[each.place];
        return !own.per_row && is_one_run(*own.array);
      });
      fetched = window != windows_.end() ? std::optional((window++)->place) : std::nullopt;
    }
  }
}

void Pipeline::produce(std::int64_t first, std::int64_t count, std::byte* target) {
  const std::int64_t size = size_of(program_.registers[program_.last].dtype);
  for (std::int64_t done = 0; done < count; done += program_.tile) {
    const Range elements{first + done, std::min(program_.tile, count - done)};
    operands_[program_.last].data = target + done * size;
    run_tile(elements, elements);
  }
}

void Pipeline::write(std::int64_t first, std::int64_t count) {
  const std::int64_t tile = is_direct_ ? count : program_.tile;
  for (std::int64_t done = 0; done < count; done += tile) {
    const Range elements{first + done, std::min(tile, count - done)};
    const Range rows = rows_of(elements);
    for (const auto& [place, direct] : targets_) {
      const Program::Register& own = program_.registers[place];
      if (direct != nullptr)
        operands_[place].data = direct + (own.per_row ? rows : elements).first * size_of(own.dtype);
    }
    run_tile(elements, rows);
    for (const auto& [place, direct] : targets_) {
      const Program::Register& own = program_.registers[place];
      const Range range = own.per_row ? rows : elements;
      if (direct == nullptr) scatter_elements(*own.result, range.first, range.count, operands_[place].data);
    }
  }
  if (streams_) hwy::FlushStream();
}

Pipeline::Range Pipeline::rows_of(Range elements) const {
  const std::int64_t length = program_.plan.row_length;
  return length == 1 ? elements : Range{elements.first / length, elements.count / length};
}

void Pipeline::run_tile(Range elements, Range rows) {
  const std::int64_t ahead = std::min(program_.tile, program_.plan.size - elements.first - 1);
  for (Window& window : windows_)
    operands_[window.place] = read(window, program_.registers[window.place].per_row ? rows : elements);
  for (Step& step : steps_) {
    if (!run_step(step, step.stage->per_row ? rows.count : elements.count, ahead)) continue;
    watches_ = false;
    found_non_finite_.store(true, std::memory_order_relaxed);
  }
}

Pipeline::Operand Pipeline::read(Window& window, Range range) const {
  const auto [first, count] = range;
  const FusedArray& array = *program_.registers[window.place].array;
  const std::int64_t size = size_of(array.view.dtype);
  const Axis row = axis_of(array.loop, 0);
  if (row.strides[x_slot] == 1 || window.may_repeat) {
    if (array.loop.rank == 1)
      return {address_of(array.view) + first * row.strides[x_slot] * size, window.may_repeat};
    const std::int64_t line = first / row.extent;
    const std::int64_t column = first % row.extent;
    if (column + count <= row.extent) {
      const std::int64_t offset =
          array.loop.rank == 2 ? line * array.loop.axes[1].strides[x_slot] + column * row.strides[x_slot]
                               : Odometer(array.loop, first).offsets[x_slot];
      return {address_of(array.view) + offset * size, window.may_repeat};
    }
  }
  // A short row that is broadcast down the pass is gathered once, since every tile is a part of the same run.
  if (repeats_its_row(array) && row.extent <= program_.tile) {
    if (window.end == 0) {
      window.end = std::min(program_.tile + row.extent, array.loop.size);
      gather_elements(array, 0, window.end, window.data);
    }
    return {window.data + first % row.extent * size};
  }
  if (first < window.begin || first + count > window.end) {
    window.begin = window.reach > 0 ? first - first % row.extent : first;
    window.end = std::clamp(window.begin + window.reach, first + count, array.loop.size);
    gather_elements(array, window.begin, window.end - window.begin, window.data);
  }
  return {window.data + (first - window.begin) * size};
}

bool Pipeline::run_step(Step& step, std::int64_t count, std::int64_t ahead) {
  const Program::Stage& stage = *step.stage;
  std::array<const std::byte*, 2> fetched{};
  for (std::size_t i = 0; i < fetched.size(); ++i) {
    if (const std::optional<std::size_t> place = step.fetched[i])
      fetched[i] = operands_[*place].data + ahead * size_of(program_.registers[*place].dtype);
  }
  if (stage.kind == StageKind::formula) return run_formula(step, count, fetched);
  if (stage.kind == StageKind::arithmetic) return run_arithmetic(step, count, fetched);

  std::byte* const x = operands_[stage.inputs[0]].data;
  std::byte* const z = operands_[stage.outputs[0]].data;
  const DType from = program_.registers[stage.inputs[0]].dtype;
  const DType to = program_.registers[stage.outputs[0]].dtype;
  if (stage.kind == StageKind::reduction) {
    step.reduction->run(x, count, z);
  } else if (stage.kind == StageKind::repetition) {
    const std::int64_t length = program_.plan.row_length;
    repeat_along_rows(x, z, count / length, length, size_of(to));
  } else {
    stage.kernel({.x = x, .z = z, .count = count});
  }
  return watches_ && stage.is_watched &&
         (stage.watches_input ? has_nonfinite(x, count, from) : has_nonfinite(z, count, to));
}

bool Pipeline::run_formula(const Step& step, std::int64_t count,
                           const std::array<const std::byte*, 2>& fetched) {
  const Program::Stage& stage = *step.stage;
  const auto input = [&](Slot slot) {
    return slot < stage.inputs.size() ? operands_[stage.inputs[slot]] : Operand();
  };
  const Operand x = input(x_slot);
  const Operand y = input(y_slot);
  const Operand w = input(w_slot);
  const Operand& z = operands_[stage.outputs[0]];
  MapSpan span{.x = x.data,
               .y = y.data,
               .w = w.data,
               .z = z.data,
               .count = count,
               .parameters = &stage.step->parameters,
               .x_repeats = x.repeats,
               .y_repeats = y.repeats,
               .w_repeats = w.repeats,
               .stream = z.is_streamed,
               .watch = watches_ && stage.is_watched,
               .fetched = fetched};
  if (stage.kernel(span) == count) return false;
  span.watch = false;
  stage.kernel(span);
  return true;
}

bool Pipeline::run_arithmetic(Step& step, std::int64_t count,
                              const std::array<const std::byte*, 2>& fetched) {
  const Program::Stage& stage = *step.stage;
  for (std::size_t i = 0; i < stage.code.size(); ++i) {
    const auto& [opcode, place] = stage.code[i];
    const Operand operand = place ? operands_[*place] : Operand();
    const bool takes_variant = opcode == Opcode::store ? operand.is_streamed : operand.repeats;
    step.code[i] = {takes_variant ? variant_of(opcode) : opcode, operand.data};
  }
  return stage.interpreter({step.code, count, watches_, fetched});
}

}  // namespace opx::cpu
