#pragma once

#include <limits>
#include <optional>
#include <string_view>

#include "backends/plans/random.hpp"
#include "executioner/execution.hpp"
#include "opx/random.hpp"

namespace opx {

/// The values that a parameter may have, and how a message says that.
struct Allowed {
  double least = std::numeric_limits<double>::lowest();
  double most = std::numeric_limits<double>::max();
  const char* in_words = "a finite number";
};

/// A random op on its way: it checks the parameters, and only then takes a count from the generator.
class RandomCall {
 public:
  /// The dtype and device are those of the call's arrays or, if it has none, of `out`.
  /// `options` must outlive this object.
  RandomCall(const Call& call, draws::Distribution distribution, const Array& out, OptionsRef options);

  [[nodiscard]] const Call& call() const { return execution_.call(); }
  [[nodiscard]] DType dtype() const { return execution_.dtype(); }
  [[nodiscard]] draws::Draw& draw() { return plan_.draw; }
  [[nodiscard]] Dims broadcast_shape() const { return execution_.broadcast_shape(); }

  /// A parameter, rounded to the float dtype `in`, where it must be finite.
  [[nodiscard]] double number(const char* name, const Scalar& given, DType in,
                              const Allowed& allowed = {}) const;
  void set_probability(const char* name, const Scalar& given);
  /// For an op that has no operand. `given` must outlive this object.
  void set_probabilities(const Probability& given, const Dims& shape);
  /// For `choice`, whose x is a vector. `p` may be a handle to nothing.
  void set_weights(const Array& p);

  Array run(DType dtype, const Dims& shape, const Generator& generator);

 private:
  void admit_probabilities(const Array& p) const;
  /// The inputs are resident, or null.
  void plan_loop(const ArrayState* x, const ArrayState* y, const ArrayState& z);

  Execution execution_;
  OptionsRef options_;
  RandomPlan plan_;
  const Array* probabilities_ = nullptr;
  /// On the host.
  Array totals_;
};

}  // namespace opx
