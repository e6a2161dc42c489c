#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "executioner/profiling/observer.hpp"
#include "executioner/shadow/comparison.hpp"

namespace opx::shadow {

/// One call of an op, to be made again on the twins. Use it while the thread's ops are unobserved.
class TwinCall {
 public:
  /// An op that has an `out` must not have written yet. `all_inputs` is empty unless the call lacks some.
  TwinCall(const Observation& observation, std::span<const Array> all_inputs, Treatment treatment);

  /// Call it once the op has written `result`.
  void run(const Array& result, const Site& site);

 private:
  enum class Values : std::uint8_t {
    twins,
    /// The twins, rounded to the program's dtypes.
    rounded_twins,
    /// The program's own, as they were before the op.
    actual,
  };

  void add(const Array& array, const Observation& observation, std::string option);
  [[nodiscard]] bool is_exact() const;
  [[nodiscard]] std::vector<Operand> operands() const;

  /// Runs the op in f64, except on `rounded_twins`. Only on `twins` does it write the twin of `out`.
  [[nodiscard]] std::vector<Array> run_on(Values values) const;
  /// Returns the one of an op's results that stands for `result`.
  [[nodiscard]] Array counterpart(const std::vector<Array>& results, const Array& result) const;

  void compare_floats(const Array& result, const Site& site);
  void compare_decisions(const Array& decided, const Array& by_twins, const Site& site) const;
  void decide(const Array& result, const Site& site) const;

  const Op& op_;
  OpKind kind_;
  /// The arrays among these are in `arguments_` instead.
  Attributes attributes_;
  /// The last is the old `out` if the op adds to that.
  std::vector<Shadowed> arguments_;
  /// For each of the others, the name of the attribute that holds it, or "" for an operand.
  std::vector<std::string> names_;
  /// These are set if the op writes a narrow array of the program's, and if it reads that too.
  std::optional<TwinWriter> writer_;
  std::optional<Shadowed> old_out_;
};

}  // namespace opx::shadow
