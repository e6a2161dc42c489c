#pragma once

#include <limits>
#include <optional>

#include "backends/plans/random.hpp"
#include "executioner/dispatch.hpp"
#include "opx/random.hpp"

namespace opx {

/// The range that a parameter must lie in, and its description for error messages.
struct Allowed {
  double least = std::numeric_limits<double>::lowest();
  double most = std::numeric_limits<double>::max();
  const char* in_words = "a finite number";
};

/// One call of a random op. It checks the parameters before it advances the generator's counter.
class RandomCall {
 public:
  /// `options` must outlive this object.
  RandomCall(Execution& execution, draws::Distribution distribution, OptionsRef options);

  [[nodiscard]] const Call& call() const { return execution_.call(); }
  [[nodiscard]] DType dtype() const { return execution_.dtype(); }
  [[nodiscard]] draws::Draw& draw() { return plan_.draw; }
  [[nodiscard]] Dims broadcast_shape() const { return execution_.broadcast_shape(); }

  /// Checks a parameter and rounds it to the float dtype `in`, in which it must be finite.
  [[nodiscard]] double number(const char* name, const Scalar& given, DType in,
                              const Allowed& allowed = {}) const;
  void set_probability(const char* name, const Scalar& given);
  /// Sets p, a number or an array, for an op that has no operand. `given` must outlive this object.
  void set_probabilities(const Probability& given, const Dims& shape);
  /// Sets the probabilities of `choice`, whose x is a vector. `p` may be an empty handle.
  void set_weights(const Array& p);

  void run(DType dtype, const Dims& shape, const Generator& generator);
  /// Adds the options, the shape, the seed and the counter to `attributes`. `OptionsRef` calls it.
  void operator()(Attributes& attributes) const;

 private:
  void admit_probabilities(const Array& p) const;
  /// The inputs are resident, or null.
  void plan_loop(const ArrayState* x, const ArrayState* y, const ArrayState& z);

  Execution& execution_;
  OptionsRef options_;
  Dims shape_;
  RandomPlan plan_;
  const Array* probabilities_ = nullptr;
  /// The cumulative probabilities of `choice`, in host memory.
  Array totals_;
};

/// `body(random)` sets the parameters and calls `run`. The op's dtype and device are those of the call's
/// arrays or, if it has none, of `out`.
template <class Options, class Body>
Array dispatch_random(const Call& call, draws::Distribution distribution, const Array& out,
                      const Options& options, const Body& body) {
  std::optional<RandomCall> random;  // The op's options are read from it after the body has returned.
  return dispatch(call, out, {}, [&](Execution& execution) {
    body(random.emplace(execution, distribution, OptionsRef(options)));
  });
}

}  // namespace opx
