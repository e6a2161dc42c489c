#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "backends/cpu/fusion/program.hpp"
#include "backends/cpu/reduce/row_reduction.hpp"

namespace opx::cpu {

/// One thread's state for running a program. It holds scratch memory, so a thread has one running at a time.
class Pipeline {
 public:
  /// `found_non_finite` is set if the plan asks for the check and a step may have given a NaN or Inf.
  Pipeline(const Program& program, std::atomic<bool>& found_non_finite);

  /// Readies a run of the plan as it is now, on the calling thread.
  void start();
  /// Computes `count` elements of the plan's last value, from `first` on.
  void produce(std::int64_t first, std::int64_t count, std::byte* target);
  /// Writes the plan's results for `count` elements of the pass, from `first` on, where a tile starts.
  void write(std::int64_t first, std::int64_t count);
  /// Whether the plan asks for the NaN and Inf check, and this thread has found none yet.
  [[nodiscard]] bool watches() const { return watches_; }

 private:
  /// The elements of an array that have been gathered.
  struct Window {
    std::size_t place;
    /// How many elements are gathered at once if the array is transposed, or else 0.
    std::int64_t reach = 0;
    /// The array is broadcast along its first axis, and the stages that read it can repeat an element.
    bool may_repeat = false;
    std::byte* data = nullptr;
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };

  struct Target {
    std::size_t place;
    /// The result's first element if its stage writes there, or null if it is copied from a scratch tile.
    std::byte* direct = nullptr;
  };

  struct Step {
    const Program::Stage* stage;
    std::vector<Instruction> code{};
    std::unique_ptr<RowReduction> reduction{};
    /// The arrays whose next tile this step prefetches, so that the first stage needn't wait for memory.
    std::array<std::optional<std::size_t>, 2> fetched{};
  };

  /// Where a register's tile is.
  struct Operand {
    std::byte* data = nullptr;
    /// The tile is one element, which is broadcast.
    bool repeats = false;
    bool is_streamed = false;
  };

  /// A tile's position and length in the pass, or among the rows.
  struct Range {
    std::int64_t first;
    std::int64_t count;
  };

  void choose_targets();
  void choose_prefetches();
  [[nodiscard]] Range rows_of(Range elements) const;
  void run_tile(Range elements, Range rows);
  Operand read(Window& window, Range range) const;
  /// Each of these returns whether it watches and the stage may have given a NaN or Inf.
  bool run_step(Step& step, std::int64_t count, std::int64_t ahead);
  bool run_formula(const Step& step, std::int64_t count, const std::array<const std::byte*, 2>& fetched);
  bool run_arithmetic(Step& step, std::int64_t count, const std::array<const std::byte*, 2>& fetched);

  const Program& program_;
  std::atomic<bool>& found_non_finite_;
  std::vector<Window> windows_;
  std::vector<Target> targets_;
  std::vector<Step> steps_;
  /// The steps that may prefetch, the slowest first.
  std::vector<Step*> fetchers_;
  std::vector<Operand> operands_;
  bool watches_ = false;
  bool streams_ = false;
  /// No value goes through scratch memory, so the tiles may have any length.
  bool is_direct_ = false;
};

}  // namespace opx::cpu
