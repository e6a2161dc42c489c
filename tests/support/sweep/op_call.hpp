#pragma once

// These helpers check one call of an elementwise op or a reduction against its formula, in a layout and a
// mode that the test chooses.

#include <optional>
#include <string>
#include <vector>

#include "opx/config.hpp"
#include "support/predicate.hpp"
#include "support/sweep/sweep.hpp"

namespace opx::test {

using OpNames = std::vector<std::string>;

// The ops of a kind share their loops, so these stand for the others in tests of layout, overlap and panic.
OpNames typical_elementwise_ops();
OpNames typical_reductions();
OpNames typical_ops();

bool reduces(const std::string& op);
int arity(const std::string& op);
bool takes(const std::string& op, DType dtype);
bool takes_condition(const std::string& op);
bool takes_ddof(const std::string& op);
bool takes_dtype_option(const std::string& op);
/// Whether a reduction of `input` may be asked for a result of this dtype.
bool may_widen(const std::string& op, DType input, DType result);

/// A C++ number in the place of a pairwise op's first or second operand.
struct NumberOperand {
  Real value = 0;
  bool first = false;
};

struct Call {
  std::string op;
  std::vector<View> inputs{};
  std::optional<NumberOperand> number{};
  /// Only an op that takes a condition is given this.
  Predicate predicate = above_zero();
  std::optional<Shape> axes{};
  bool keep_dims = false;
  std::int64_t ddof = 1;
  std::optional<DType> dtype{};
  std::optional<View> out{};
  Mode mode = Mode::disabled;
  PanicOn panic_on = PanicOn::any;
};

DType result_dtype(const Call& call);
Shape result_shape(const Call& call);
std::string describe(const Call& call);

/// Returns the library's result, even if the call panics.
Array run(const Call& call);

/// Checks the error or the result, the memory that the call may not write, and the op, counts and first index
/// of its panic. A call that panics must still write its whole result.
testing::AssertionResult agrees(const Call& call, std::optional<bool> must_panic = {});
inline testing::AssertionResult agrees_and_panics(const Call& call) { return agrees(call, true); }
inline testing::AssertionResult agrees_without_panic(const Call& call) { return agrees(call, false); }

/// Checks that the call throws `Thrown` and writes nothing. That is `DTypeError` or `ShapeError`.
template <class Thrown>
testing::AssertionResult refuses(const Call& call);

}  // namespace opx::test
