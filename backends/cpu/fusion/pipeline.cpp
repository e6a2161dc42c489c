#include "backends/cpu/fusion/pipeline.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "array/elements/convert.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

constexpr std::int64_t stage_bytes = 2048;
/// A transposed array is read in runs of this many bytes, if that fits the window.
constexpr std::int64_t window_run_bytes = 128;
constexpr std::int64_t window_bytes = std::int64_t{2} << 20U;

/// Returns the dtype that kernels use. A bool needs no conversion, since its byte is a u8 already.
DType kernel_dtype(DType stored) { return stored == DType::boolean ? stored : compute_dtype(stored); }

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

}  // namespace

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

Program::Program(const FusedPlan& fused) : plan(fused) {
  std::vector<std::size_t> homes;
  for (const FusedValue& value : plan.values) {
    if (!value.operands.empty()) {
      homes.push_back(add_step(value, homes));
      continue;
    }
    homes.push_back(registers.size());
    const bool is_array = value.kind == FusedValue::Kind::array;
    registers.push_back(
        {value.dtype, is_array ? &plan.arrays[value.array] : nullptr, is_array ? nullptr : &value.number});
  }
  std::int64_t widest = 1;
  for (const Register& each : registers) widest = std::max(widest, size_of(each.dtype));
  tile = stage_bytes / widest;
  pair_stages();
  share_scratch_tiles();
}

std::size_t Program::add_step(const FusedValue& step, const std::vector<std::size_t>& homes) {
  const DType dtype = registers[homes[step.operands[0]]].dtype;
  std::size_t result = homes[step.operands[0]];
  if (step.kind == FusedValue::Kind::formula) {
    Stage stage{formula_kernel(step.formula, compute_dtype(dtype)), {}, 0, &step.parameters, true};
    stage.formula = step.formula;
    for (const std::size_t operand : step.operands)
      stage.inputs.push_back(converted(homes[operand], kernel_dtype(dtype)));
    result = add_stage(std::move(stage), kernel_dtype(step.dtype));
  } else if (dtype == step.dtype) {
    return add_stage({copy_kernel(dtype), {result}, 0}, dtype);
  }
  result = converted(result, step.dtype);
  stages.back().watches_input = step.kind == FusedValue::Kind::cast && hides_non_finite(dtype, step.dtype);
  stages.back().is_watched = dtypes::inexact.has(step.dtype) || stages.back().watches_input;
  return result;
}

std::size_t Program::add_stage(Stage stage, DType result) {
  stage.output = registers.size();
  registers.push_back({result});
  return stages.emplace_back(std::move(stage)).output;
}

std::size_t Program::converted(std::size_t source, DType dtype) {
  const Register given = registers[source];
  if (given.dtype == dtype) return source;
  if (given.number == nullptr) return add_stage({cast_kernel(given.dtype, dtype), {source}, 0}, dtype);
  Constant& number = numbers_.emplace_back();
  convert_element(given.number->bytes.data(), given.dtype, number.bytes.data(), dtype);
  registers.push_back({dtype, nullptr, &number});
  return registers.size() - 1;
}

std::vector<int> Program::count_uses() const {
  std::vector<int> uses(registers.size());
  for (const Stage& stage : stages) {
    for (const std::size_t input : stage.inputs) ++uses[input];
  }
  return uses;
}

void Program::pair_stages() {
  const std::vector<int> uses = count_uses();
  std::vector<Stage*> makers(registers.size());
  for (Stage& outer : stages) {
    makers[outer.output] = &outer;
    for (std::size_t side = 0; side < 2 && outer.formula && outer.inputs.size() == 2; ++side) {
      Stage* const inner = makers[outer.inputs[side]];
      if (inner == nullptr || !inner->formula || uses[inner->output] != 1) continue;
      const MapKernel paired =
          paired_kernel(*inner->formula, *outer.formula, side == 0, registers[inner->output].dtype);
      if (paired == nullptr) continue;
      outer.kernel = paired;
      outer.inputs = {inner->inputs[0], inner->inputs[1], outer.inputs[1 - side]};
      outer.formula.reset();
      inner->kernel = nullptr;
    }
  }
  std::erase_if(stages, [](const Stage& stage) { return stage.kernel == nullptr; });
}

void Program::share_scratch_tiles() {
  std::vector<int> uses = count_uses();
  std::vector<std::size_t> vacant;
  for (const Stage& stage : stages) {
    if (vacant.empty()) vacant.push_back(scratch_tiles++);
    registers[stage.output].scratch_tile = vacant.back();
    vacant.pop_back();
    for (const std::size_t input : stage.inputs) {
      const Register& used = registers[input];
      if (--uses[input] == 0 && used.array == nullptr && used.number == nullptr)
        vacant.push_back(used.scratch_tile);
    }
  }
}

Pipeline::Pipeline(const Program& program) : program_(program), watches_(program.plan.checks_results()) {
  const std::vector<Program::Register>& registers = program.registers;
  const auto bytes_of = [&](const Window& window) {
    return round_up((window.reach + 2 * program.tile) * size_of(registers[window.place].dtype),
                    max_vector_bytes);
  };
  std::vector<std::size_t> streams;
  std::int64_t bytes = static_cast<std::int64_t>(program.scratch_tiles) * stage_bytes;
  for (std::size_t place = 0; place < registers.size(); ++place) {
    if (registers[place].array == nullptr) continue;
    const Loop& loop = registers[place].array->loop;
    const auto needs_all = [place](const Program::Stage& stage) {
      return !stage.is_formula && stage.inputs[0] == place;
    };
    windows_.push_back(
        {place, reach_of(*registers[place].array),
         axis_of(loop, 0).strides[x_slot] == 0 && std::ranges::none_of(program.stages, needs_all)});
    bytes += bytes_of(windows_.back());
    if (loop.rank == 1 && loop.axes[0].strides[x_slot] == 1) streams.push_back(place);
  }
  std::byte* free = scratch(Scratch::pipeline, bytes);
  for (Window& window : windows_) window.data = std::exchange(free, free + bytes_of(window));
  for (const Program::Register& each : registers) {
    // A number is only ever read.
    operands_.push_back(each.number != nullptr
                            ? Operand{reinterpret_cast<std::byte*>(const_cast<Constant*>(each.number)), true}
                            : Operand{free + static_cast<std::int64_t>(each.scratch_tile) * stage_bytes});
  }
  operands_.push_back({nullptr});  // This placeholder fills the input slots that a stage lacks.
  for (const Program::Stage& stage : program.stages) {
    Step step{&stage, {}, {.parameters = stage.parameters}, {}};
    step.inputs.fill(registers.size());
    std::ranges::copy(stage.inputs, step.inputs.begin());
    for (std::optional<std::size_t>& fetched : step.fetched) {
      if (!stage.is_formula || steps_.empty() || streams.empty()) break;
      fetched = streams.back();
      streams.pop_back();
    }
    steps_.push_back(step);
  }
}

void Pipeline::produce(std::int64_t first, std::int64_t count, std::byte* target, bool stream) {
  const std::size_t result = program_.stages.back().output;
  const std::int64_t size = size_of(program_.registers[result].dtype);
  steps_.back().span.stream = stream;
  for (std::int64_t done = 0; done < count; done += program_.tile) {
    const std::int64_t length = std::min(program_.tile, count - done);
    const std::int64_t ahead = first + done + 2 * length <= program_.plan.size ? length : 0;
    for (Window& window : windows_) operands_[window.place] = read(window, first + done, length);
    operands_[result].data = target + done * size;
    for (Step& step : steps_) run(step, length, ahead);
  }
}

Pipeline::Operand Pipeline::read(Window& window, std::int64_t first, std::int64_t count) const {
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

void Pipeline::run(Step& step, std::int64_t count, std::int64_t ahead) {
  const Program::Stage& stage = *step.stage;
  const bool watches = watches_ && stage.is_watched;
  MapSpan& span = step.span;
  const auto take = [&](Slot slot, const std::byte*& data, bool& repeats) {
    data = operands_[step.inputs[slot]].data;
    repeats = operands_[step.inputs[slot]].repeats;
  };
  take(x_slot, span.x, span.x_repeats);
  take(y_slot, span.y, span.y_repeats);
  take(w_slot, span.w, span.w_repeats);
  span.z = operands_[stage.output].data;
  span.count = count;
  span.watch = watches && stage.is_formula;
  for (std::size_t i = 0; i < step.fetched.size(); ++i) {
    if (const std::optional<std::size_t> place = step.fetched[i])
      span.fetched[i] = operands_[*place].data + ahead * size_of(program_.registers[*place].dtype);
  }
  const auto has_non_finite = [&] {
    return stage.watches_input ? has_nonfinite(span.x, count, program_.registers[stage.inputs[0]].dtype)
                               : has_nonfinite(span.z, count, program_.registers[stage.output].dtype);
  };
  if (stage.kernel(span) < count) {
    span.watch = false;
    stage.kernel(span);
  } else if (!watches || stage.is_formula || !has_non_finite()) {
    return;
  }
  watches_ = false;
  program_.found_non_finite.store(true, std::memory_order_relaxed);
}

}  // namespace opx::cpu
