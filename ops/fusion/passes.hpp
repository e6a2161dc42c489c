#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "executioner/execution.hpp"
#include "ops/fusion/trace_cache.hpp"

namespace opx::fusion {

/// Runs a schedule's passes as the body of one op.
class PassRunner {
 public:
  /// Under a panic mode, the steps may have to run again. So `backups` gets a copy of each input that an
  /// `out` overlaps, and `traced.inputs` then points at that.
  PassRunner(Execution& execution, TracedFunction& traced, Schedule& schedule, std::span<const Array> outs,
             std::vector<Array>& backups)
      : execution_(execution), traced_(traced), schedule_(schedule), outs_(outs), backups_(backups) {}

  /// Sets all the results but the first, which is the op's own. Returns false, perhaps before it has written
  /// them, if a step may have given a NaN or Inf under a panic mode.
  [[nodiscard]] bool run(std::span<Array> results);

 private:
  /// Checks all the arrays, and prepares the first result and the inputs.
  void prepare();
  void back_up_inputs();
  void prepare_more(std::span<Array> results);
  void avoid_overlap();
  /// A checked pass can't work in place, so the last one reads the backups of the inputs that it writes. The
  /// earlier ones read the inputs themselves, since a reduction's bits depend on its operand's strides.
  void read_backups(const Pass& last);
  [[nodiscard]] bool can_write_directly(std::size_t result) const;
  [[nodiscard]] bool run_pass(Pass& pass);
  void bind(const Pass& pass, const PassArray& array, FusedArray& bound) const;
  [[nodiscard]] bool is_finite(const Array& reduced) const;

  /// A result that is computed in a temporary, and then copied to its `out`.
  struct Redirected {
    std::size_t place;
    Array out;
  };

  Execution& execution_;
  TracedFunction& traced_;
  Schedule& schedule_;
  std::span<const Array> outs_;
  std::vector<Array>& backups_;
  std::vector<Redirected> redirected_;
  bool watches_ = has_any(execution_.observation().mode, Mode::any_panic);
};

/// Refuses an `out` that doesn't suit a result of this dtype and shape.
void check_fused_out(const Call& call, const Array& out, DType dtype, const Dims& shape);

}  // namespace opx::fusion
