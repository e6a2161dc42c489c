#include "backends/cpu/fusion/program.hpp"

#include <algorithm>
#include <utility>

#include "backends/formula_id.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

constexpr std::int64_t stage_bytes = 4096;
/// A reduction's call costs more, and so a tile of rows is larger.
constexpr std::int64_t row_stage_bytes = 8192;
/// The values of one run of arithmetic share no scratch tiles, so its length is limited.
constexpr std::size_t longest_code = 48;

/// Returns the dtype that kernels use. A bool needs no conversion, since its byte is a u8 already.
DType kernel_dtype(DType stored) { return stored == DType::boolean ? stored : compute_dtype(stored); }

/// The opcodes of a formula, for when the accumulator holds its first operand and its second.
struct Opcodes {
  Opcode forwards;
  Opcode backwards;
};

std::optional<Opcodes> opcodes_of(FormulaId formula) {
  switch (formula) {
    case formula_id<formulas::Add>: return Opcodes{Opcode::add, Opcode::add};
    case formula_id<formulas::Subtract>: return Opcodes{Opcode::subtract, Opcode::subtract_from};
    case formula_id<formulas::Multiply>: return Opcodes{Opcode::multiply, Opcode::multiply};
    case formula_id<formulas::Divide>: return Opcodes{Opcode::divide, Opcode::divide_into};
    case formula_id<formulas::Square>: return Opcodes{Opcode::square, Opcode::square};
    case formula_id<formulas::Sqrt>: return Opcodes{Opcode::root, Opcode::root};
    case formula_id<formulas::Negative>: return Opcodes{Opcode::negate, Opcode::negate};
    case formula_id<formulas::Abs>: return Opcodes{Opcode::magnitude, Opcode::magnitude};
    default: return std::nullopt;
  }
}

}  // namespace

Program::Program(const FusedPlan& fused) : plan(fused) {
  choose_tile();
  std::vector<bool> is_broadcast(plan.values.size());
  for (const FusedValue& value : plan.values) {
    for (const std::size_t operand : value.operands) {
      if (!value.per_row && plan.values[operand].per_row && !plan.values[operand].operands.empty())
        is_broadcast[operand] = true;
    }
  }
  std::vector<std::size_t> homes;
  for (const FusedValue& value : plan.values) {
    std::size_t home = registers.size();
    if (value.kind == FusedValue::Kind::array) {
      registers.push_back(
          {.dtype = value.dtype, .per_row = value.per_row, .array = &plan.arrays[value.array]});
    } else if (value.kind == FusedValue::Kind::number) {
      registers.push_back({.dtype = value.dtype, .number = &value.number});
    } else {
      home = add_step(value, homes);
    }
    along_rows_.push_back(home);
    // With one row in a tile, a kernel broadcasts the row's value itself.
    if (is_broadcast[homes.size()] && tile > plan.row_length) {
      const DType dtype = kernel_dtype(value.dtype);
      along_rows_.back() = add_stage({Stage::Kind::repetition, {converted(home, dtype)}}, dtype, false);
    }
    homes.push_back(home);
  }
  last = homes.back();
  registers[last].result = &plan.z;
  for (const FusedResult& result : plan.more_results) registers[homes[result.value]].result = &result.z;
  for (const Stage& stage : stages) {
    for (const std::size_t input : stage.inputs) {
      ++registers[input].readers;
      if (stage.kind != Stage::Kind::formula) registers[input].is_read_whole = true;
    }
  }
  join_arithmetic();
  share_scratch_tiles();
}

void Program::choose_tile() {
  std::int64_t widest = 1;
  std::int64_t widest_per_row = 1;
  for (const FusedValue& value : plan.values) {
    std::int64_t& own = value.per_row ? widest_per_row : widest;
    own = std::max(own, size_of(kernel_dtype(value.dtype)));
  }
  if (plan.row_length == 1) {
    tile = stage_bytes / widest;
  } else {
    const std::int64_t rows = std::max<std::int64_t>(row_stage_bytes / widest / plan.row_length, 1);
    // The rows' own values then fill whole vectors, and each tile of a result is aligned alike.
    constexpr std::int64_t multiple = max_vector_bytes / sizeof(float);
    tile = (rows > multiple ? rows / multiple * multiple : rows) * plan.row_length;
  }
  // The padding takes a repetition's last vector, and keeps the tiles out of each other's cache sets.
  tile_bytes = round_up(tile * std::max(widest, widest_per_row), max_vector_bytes) + max_vector_bytes;
}

std::size_t Program::add_step(const FusedValue& step, const std::vector<std::size_t>& homes) {
  const DType dtype = plan.values[step.operands[0]].dtype;
  std::size_t result = homes[step.operands[0]];
  if (step.kind == FusedValue::Kind::reduction) {
    result = add_stage({.kind = Stage::Kind::reduction, .inputs = {result}, .step = &step}, step.dtype, true);
  } else if (step.kind == FusedValue::Kind::formula) {
    Stage stage{.kind = Stage::Kind::formula,
                .inputs = {},
                .kernel = formula_kernel(step.formula, compute_dtype(dtype)),
                .step = &step};
    // A number already has the dtype that the kernel takes.
    for (const std::size_t operand : step.operands)
      stage.inputs.push_back(converted((step.per_row ? homes : along_rows_)[operand], kernel_dtype(dtype)));
    result = add_stage(std::move(stage), kernel_dtype(step.dtype), step.per_row);
  } else if (dtype == step.dtype) {
    return add_stage({.kind = Stage::Kind::cast, .inputs = {result}, .kernel = copy_kernel(dtype)}, dtype,
                     step.per_row);
  }
  result = converted(result, step.dtype);
  stages.back().watches_input = step.kind == FusedValue::Kind::cast && hides_non_finite(dtype, step.dtype);
  stages.back().is_watched = dtypes::inexact.has(step.dtype) || stages.back().watches_input;
  return result;
}

std::size_t Program::add_stage(Stage stage, DType result, bool per_row) {
  stage.outputs = {registers.size()};
  stage.per_row = per_row;
  stages.push_back(std::move(stage));
  registers.push_back({.dtype = result, .per_row = per_row});
  return registers.size() - 1;
}

std::size_t Program::converted(std::size_t source, DType dtype) {
  const Register given = registers[source];
  if (given.dtype == dtype) return source;
  return add_stage({.kind = Stage::Kind::cast, .inputs = {source}, .kernel = cast_kernel(given.dtype, dtype)},
                   dtype, given.per_row);
}

void Program::join_arithmetic() {
  const auto is_arithmetic = [&](const Stage& stage) {
    const DType dtype = registers[stage.inputs[0]].dtype;
    return stage.kind == Stage::Kind::formula && (dtype == DType::f32 || dtype == DType::f64) &&
           opcodes_of(stage.step->formula);
  };
  const auto can_join = [&](const Stage& stage, const Stage& next) {
    return is_arithmetic(stage) && is_arithmetic(next) && stage.per_row == next.per_row &&
           registers[stage.outputs[0]].dtype == registers[next.outputs[0]].dtype;
  };
  std::vector<Stage> joined;
  for (std::size_t i = 0; i < stages.size();) {
    const auto continues = [&] { return i + 1 < stages.size() && can_join(stages[i], stages[i + 1]); };
    // A lone step's own kernel is faster, but for the few elements that a tile's rows have.
    if (!continues() && !(stages[i].per_row && is_arithmetic(stages[i]))) {
      joined.push_back(stages[i++]);
      continue;
    }
    Stage run{.kind = Stage::Kind::arithmetic,
              .inputs = {},
              .per_row = stages[i].per_row,
              .is_watched = true,
              .interpreter = interpreter_for(registers[stages[i].outputs[0]].dtype)};
    std::optional<std::size_t> held;
    for (bool goes_on = true; goes_on; ++i) {
      const std::vector<std::size_t>& inputs = stages[i].inputs;
      const Opcodes opcodes = *opcodes_of(stages[i].step->formula);
      if (held != inputs.front() && held != inputs.back())
        run.code.push_back({Opcode::load, held = inputs.front()});
      if (inputs.size() == 1) {
        run.code.push_back({opcodes.forwards});
      } else if (held == inputs.front()) {
        run.code.push_back({opcodes.forwards, inputs.back()});
      } else {
        run.code.push_back({opcodes.backwards, inputs.front()});
      }
      run.inputs.insert(run.inputs.end(), inputs.begin(), inputs.end());

      held = stages[i].outputs[0];
      goes_on = continues() && run.code.size() < longest_code;
      const Register& made = registers[*held];
      const bool stays_in_accumulator = goes_on && made.result == nullptr && made.readers == 1 &&
                                        std::ranges::count(stages[i + 1].inputs, *held) == 1;
      if (stays_in_accumulator) continue;
      run.code.push_back({Opcode::store, held});
      run.outputs.push_back(*held);
    }
    joined.push_back(std::move(run));
  }
  stages = std::move(joined);
}

void Program::share_scratch_tiles() {
  // A register that has no tile of its own, or keeps it to the end, has no entry above 0.
  std::vector<int> readers_left(registers.size());
  std::vector<std::size_t> vacant;
  for (const Stage& stage : stages) {
    for (const std::size_t output : stage.outputs) {
      if (vacant.empty()) vacant.push_back(scratch_tiles++);
      registers[output].scratch_tile = vacant.back();
      vacant.pop_back();
      if (registers[output].result == nullptr) readers_left[output] = registers[output].readers;
    }
    for (const std::size_t input : stage.inputs) {
      if (--readers_left[input] == 0) vacant.push_back(registers[input].scratch_tile);
    }
  }
}

}  // namespace opx::cpu
