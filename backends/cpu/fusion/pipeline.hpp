#pragma once

// A fused plan runs as calls of the kernels that its steps would use alone, and so gives the same bits. Each
// call hands the next a tile that stays in L1.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/plans/fused.hpp"

namespace opx::cpu {

/// A fused plan compiled into stages, which all the threads of a pass share.
class Program {
 public:
  explicit Program(const FusedPlan& fused);

  /// Where a value is, in one dtype: in one of the plan's arrays, in a number, or in a scratch tile.
  struct Register {
    DType dtype;
    const FusedArray* array = nullptr;
    const Constant* number = nullptr;
    std::size_t scratch_tile = 0;
  };

  struct Stage {
    MapKernel kernel;
    std::vector<std::size_t> inputs;
    std::size_t output;
    const Parameters* parameters = nullptr;
    /// The kernel can stream and watch.
    bool is_formula = false;
    bool is_watched = false;
    /// The stage is a cast whose result can't show a NaN or Inf.
    bool watches_input = false;
    /// It is set if the kernel runs a single formula.
    std::optional<FormulaId> formula{};
  };

  const FusedPlan& plan;
  std::vector<Register> registers;
  std::vector<Stage> stages;
  std::size_t scratch_tiles = 0;
  /// The length of a tile, in elements.
  std::int64_t tile;
  mutable std::atomic<bool> found_non_finite{false};

 private:
  std::size_t add_step(const FusedValue& step, const std::vector<std::size_t>& homes);
  std::size_t add_stage(Stage stage, DType result);
  std::size_t converted(std::size_t source, DType dtype);
  /// Returns how often each register is read.
  [[nodiscard]] std::vector<int> count_uses() const;
  void pair_stages();
  void share_scratch_tiles();

  std::deque<Constant> numbers_;
};

/// Moves `count` elements of the pass, from `first` on, between an array and a row.
void gather_elements(const FusedArray& array, std::int64_t first, std::int64_t count, std::byte* row);
void scatter_elements(const FusedArray& array, std::int64_t first, std::int64_t count, const std::byte* row);

/// One thread's state for running a program. It holds scratch memory, so a thread has one at a time.
class Pipeline {
 public:
  explicit Pipeline(const Program& program);

  /// Computes `count` elements of the pass, from `first` on. To `stream`, `target` must be aligned.
  void produce(std::int64_t first, std::int64_t count, std::byte* target, bool stream = false);
  /// Whether the plan asks for the NaN and Inf check, and this thread has found none yet.
  [[nodiscard]] bool watches() const { return watches_; }

 private:
  /// The elements of an array that have been gathered.
  struct Window {
    std::size_t place;
    /// How many elements are gathered at once if the array is transposed, or else 0.
    std::int64_t reach;
    /// The array is broadcast along the pass's rows, and the stages that read it can repeat an element.
    bool may_repeat;
    std::byte* data = nullptr;
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };

  struct Step {
    const Program::Stage* stage;
    std::array<std::size_t, input_slots> inputs;
    MapSpan span;
    /// The arrays whose next tile this step prefetches, so that the first stage needn't wait for memory.
    std::array<std::optional<std::size_t>, 2> fetched;
  };

  /// Where a register's tile is.
  struct Operand {
    std::byte* data;
    /// The tile is one element, which is broadcast.
    bool repeats = false;
  };

  Operand read(Window& window, std::int64_t first, std::int64_t count) const;
  void run(Step& step, std::int64_t count, std::int64_t ahead);

  const Program& program_;
  std::vector<Window> windows_;
  std::vector<Step> steps_;
  std::vector<Operand> operands_;
  bool watches_;
};

}  // namespace opx::cpu
