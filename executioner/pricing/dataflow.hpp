#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "executioner/pricing/op_sequences.hpp"

namespace opx::pricing {

/// The steps of a sequence from `first` up to, but not including, `end`.
struct Stretch {
  std::size_t first;
  std::size_t end;

  [[nodiscard]] std::size_t size() const { return end - first; }
};

/// Which steps of a sequence read which results. A value is an array between two writes, and goes by a
/// number.
class Dataflow {
 public:
  explicit Dataflow(const OpSequence& sequence);

  [[nodiscard]] const std::vector<std::size_t>& inputs_of(std::size_t step) const { return inputs_[step]; }
  [[nodiscard]] std::size_t result_of(std::size_t step) const { return results_[step]; }
  [[nodiscard]] const profiler::OperandSample& layout(std::size_t value) const { return layouts_[value]; }
  [[nodiscard]] const Samples& layouts() const { return layouts_; }
  /// Whether the step is that op, and can be run again.
  [[nodiscard]] bool is(std::size_t step, std::string_view op) const;

  /// Returns the values that the stretch reads and doesn't make.
  [[nodiscard]] std::vector<std::size_t> leaves_of(Stretch stretch) const;
  /// Returns the steps whose results the program needs afterwards.
  [[nodiscard]] std::vector<std::size_t> outputs_of(Stretch stretch) const;
  /// Whether the stretch reads a view of one of its own results, which no single op could give it.
  [[nodiscard]] bool views_its_results(Stretch stretch) const;
  /// Whether a step from `cut` on reads the result of a step before it.
  [[nodiscard]] bool is_linked_at(Stretch stretch, std::size_t cut) const;

  /// Runs the steps on `values`, which has the leaves and gets the results. A step that had an `out` writes
  /// in place if it did so to a result of the stretch, and else to its entry of `outs`, unless that is null.
  void run(Stretch stretch, std::vector<Array>& values, const std::vector<Array>* outs) const;

  const OpSequence& steps;

 private:
  struct Value {
    ArrayPlace place;
    /// The step that last wrote its buffer.
    std::optional<std::size_t> writer{};
    /// It is that step's result, and not a view.
    bool is_result = false;
    /// The last step that reads it, or a view of it.
    std::optional<std::size_t> last_reader{};
  };

  std::size_t value_read(std::size_t step, std::size_t place);
  [[nodiscard]] bool is_made_in(Stretch stretch, std::size_t value) const;

  std::vector<Value> values_;
  Samples layouts_;
  std::vector<std::vector<std::size_t>> inputs_;
  std::vector<std::size_t> results_;
};

}  // namespace opx::pricing
