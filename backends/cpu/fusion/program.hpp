#pragma once

// A fused plan is compiled to calls of the kernels that its steps would use alone, or of the interpreter, and
// so gives the same bits. Each call hands the next a tile that stays in the cache.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/fusion/kernels.hpp"
#include "backends/cpu/runtime/kernels.hpp"
#include "backends/plans/fused.hpp"

namespace opx::cpu {

/// A fused plan compiled into stages, which all the threads of a pass share. It points into the plan, and
/// depends on nothing that changes between the plan's runs.
class Program {
 public:
  explicit Program(const FusedPlan& fused);

  /// Where a value is, in one dtype: in one of the plan's arrays, in a number, or in a scratch tile.
  struct Register {
    DType dtype;
    bool per_row = false;
    const FusedArray* array = nullptr;
    const Constant* number = nullptr;
    /// The array that the value is written to, if it is a result.
    const FusedArray* result = nullptr;
    std::size_t scratch_tile = 0;
    int readers = 0;
    /// A stage reads it that can't broadcast one element.
    bool is_read_whole = false;
  };

  struct Operation {
    Opcode opcode;
    /// The register that it reads or writes, if any.
    std::optional<std::size_t> operand{};
  };

  struct Stage {
    enum class Kind : std::uint8_t { formula, cast, arithmetic, reduction, repetition };

    Kind kind;
    std::vector<std::size_t> inputs;
    /// Only arithmetic has more than one.
    std::vector<std::size_t> outputs{};
    bool per_row = false;
    MapKernel kernel = nullptr;
    /// The plan's formula or reduction.
    const FusedValue* step = nullptr;
    bool is_watched = false;
    /// The stage is a cast whose result can't show a NaN or Inf.
    bool watches_input = false;
    Interpreter interpreter = nullptr;
    std::vector<Operation> code{};
  };

  const FusedPlan& plan;
  std::vector<Register> registers;
  std::vector<Stage> stages;
  /// The register of the plan's last value.
  std::size_t last = 0;
  std::size_t scratch_tiles = 0;
  /// The length of a tile, which is a number of whole rows, in elements.
  std::int64_t tile = 0;
  std::int64_t tile_bytes = 0;

 private:
  void choose_tile();
  std::size_t add_step(const FusedValue& step, const std::vector<std::size_t>& homes);
  std::size_t add_stage(Stage stage, DType result, bool per_row);
  std::size_t converted(std::size_t source, DType dtype);
  void join_arithmetic();
  void share_scratch_tiles();

  /// For each of the plan's values so far, the register from which a step over whole rows reads it.
  std::vector<std::size_t> along_rows_;
};

}  // namespace opx::cpu
