#include "support/sweep/op_call.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "ops/elementwise/formulas.hpp"
#include "ops/reduce/formulas.hpp"
#include "opx/error.hpp"

namespace opx::test {
namespace {

struct Outcome {
  Array result{};
  Array out{};
  std::optional<Panic> panic{};
};

Outcome run_in(Trial& trial, const Call& call, bool may_write = true) {
  Attributes attributes;
  if (call.number) attributes[call.number->first ? "x" : "y"] = scalar_for(trial.dtype, call.number->value);
  if (takes_condition(call.op)) attributes["condition"] = call.predicate.condition;
  if (call.axes) attributes["axes"] = *call.axes;
  if (call.keep_dims) attributes["keep_dims"] = true;
  if (call.ddof != 1) attributes["ddof"] = call.ddof;
  if (call.dtype) attributes["dtype"] = *call.dtype;
  std::vector<Array> inputs;
  inputs.reserve(call.inputs.size());
  for (const View& input : call.inputs) inputs.push_back(trial.place_view(input));
  Array out;
  if (call.out) attributes["out"] = out = trial.place_view(*call.out, may_write);

  set_panic({.on = call.panic_on});
  const auto result_in = [&](Mode mode) {
    const ModeScope scope(mode);
    return trial.run(inputs, attributes).at(0);
  };
  try {
    return {result_in(call.mode), out};
  } catch (const Panic& panic) {
    // A new result is lost with the exception, but then the inputs are as they were.
    return {call.out ? out : result_in(Mode::disabled), out, panic};
  }
}

/// Returns the operands, with the number among them, broadcast to one shape.
std::vector<Tensor> operands_of(const Call& call) {
  std::vector<Tensor> operands;
  for (const View& input : call.inputs) {
    const Values values = input.read();
    operands.push_back({input.dtype, input.shape, {values.begin(), values.end()}});
  }
  if (call.number) {
    const DType dtype = operands[0].dtype;
    operands.insert(call.number->first ? operands.begin() : operands.end(),
                    {dtype, {}, {as_operand(dtype, call.number->value)}});
  }
  const Shape shape = common_shape(operands);
  for (Tensor& operand : operands) {
    if (operand.shape != shape) operand = operand.broadcast_to(shape);
  }
  return operands;
}

/// Takes the expected counts from the written values, since near an overflow two results are right.
void expect_panic(const Call& call, const std::vector<Tensor>& operands, const Outcome& outcome) {
  if (call.mode == Mode::disabled && !outcome.panic) return;
  const bool watches_nan = (call.mode & Mode::nan_panic) != Mode::disabled;
  const bool watches_inf = (call.mode & Mode::inf_panic) != Mode::disabled;
  const bool only_new = call.panic_on == PanicOn::new_values;
  const std::vector<Shape> tads =
      only_new && reduces(call.op) ? reduction::tads_of(operands[0].shape, call.axes) : std::vector<Shape>();
  const auto is_inherited = [&](std::int64_t position, bool is_nan) {
    for (const Tensor& operand : operands) {
      for (const std::int64_t at : tads.empty() ? Shape{position} : tads[position]) {
        const Real source = operand.values[at].real();
        if (is_nan ? std::isnan(source) : !std::isfinite(source)) return true;
      }
    }
    return false;
  };

  const Values written = values_of(outcome.result);
  std::int64_t nans = 0;
  std::int64_t infs = 0;
  Dims first;
  for (std::int64_t i = 0; i < std::ssize(written); ++i) {
    const bool is_nan = std::isnan(written[i]);
    const bool is_watched = is_nan ? watches_nan : std::isinf(written[i]) && watches_inf;
    if (!is_watched || (only_new && is_inherited(i, is_nan))) continue;
    if (nans + infs == 0) first = index_of(i, result_shape(call));
    ++(is_nan ? nans : infs);
  }
  ASSERT_EQ(outcome.panic.has_value(), nans + infs > 0) << nans << " NaN and " << infs << " Inf count";
  if (!outcome.panic) return;
  EXPECT_EQ(outcome.panic->op(), call.op);
  EXPECT_EQ(outcome.panic->nan_count(), nans);
  EXPECT_EQ(outcome.panic->inf_count(), infs);
  EXPECT_EQ(outcome.panic->index(), first);
}

testing::AssertionResult passes(const Call& call, const std::function<void(Trial&)>& check) {
  const std::string failures = opx_test::failures_of([&] {
    Trial trial(call.op, call.inputs[0].dtype);
    EXPECT_NO_THROW(check(trial));
  });
  return failures.empty() ? testing::AssertionSuccess()
                          : testing::AssertionFailure() << failures << describe(call);
}

}  // namespace

OpNames typical_elementwise_ops() {
  return {"abs", "negative", "sqrt",     "exp",    "log",     "tanh",    "sigmoid",
          "add", "subtract", "multiply", "divide", "maximum", "minimum", "match"};
}

OpNames typical_reductions() {
  return {"sum",      "prod", "max",    "min",    "mean",   "norm1", "norm2",
          "norm_max", "var",  "stddev", "argmax", "argmin", "count"};
}

OpNames typical_ops() {
  OpNames all = typical_elementwise_ops();
  std::ranges::copy(typical_reductions(), std::back_inserter(all));
  return all;
}

bool reduces(const std::string& op) {
  return std::ranges::count(reduction::all_formulas(), op, &reduction::Formula::op) > 0;
}

int arity(const std::string& op) { return reduces(op) ? 1 : elementwise::formula_of(op).operands; }

bool takes(const std::string& op, DType dtype) {
  return (reduces(op) ? reduction::formula_of(op).takes : elementwise::formula_of(op).takes).has(dtype);
}

bool takes_condition(const std::string& op) { return op == "match" || op == "count"; }
bool takes_ddof(const std::string& op) { return op == "var" || op == "stddev"; }
bool takes_dtype_option(const std::string& op) { return reduction::formula_of(op).takes_dtype(); }

bool may_widen(const std::string& op, DType input, DType result) {
  if (reduction::formula_of(op).gives == reduction::Gives::real && !floats.has(result)) return false;
  return holds_all(result, input) || (!floats.has(input) && holds_all(result, DType::f32));
}

DType result_dtype(const Call& call) {
  const DType input = call.inputs[0].dtype;
  return reduces(call.op) ? call.dtype.value_or(reduction::formula_of(call.op).result_of(input))
                          : elementwise::formula_of(call.op).result_of(input);
}

Shape result_shape(const Call& call) {
  if (reduces(call.op)) return reduction::kept_shape(call.inputs[0].shape, call.axes, call.keep_dims);
  return common_shape({{.shape = call.inputs.front().shape}, {.shape = call.inputs.back().shape}});
}

std::string describe(const Call& call) {
  std::ostringstream text;
  text << "\n  op        " << call.op;
  for (const View& input : call.inputs) {
    text << "\n  input     " << input.text();
    if (call.out && input.memory == call.out->memory) text << ", in out's memory";
  }
  if (call.number)
    text << "\n  " << (call.number->first ? 'x' : 'y') << "         " << Scalar(call.number->value);
  if (takes_condition(call.op)) text << "\n  condition " << call.predicate.text;
  if (call.axes) text << "\n  axes      " << Dims(*call.axes);
  if (call.keep_dims) text << "\n  keep_dims true";
  if (call.ddof != 1) text << "\n  ddof      " << call.ddof;
  if (call.dtype) text << "\n  dtype     " << *call.dtype;
  if (call.out) text << "\n  out       " << call.out->text();
  text << "\n  mode      " << to_string(call.mode)
       << (call.panic_on == PanicOn::any ? "" : ", on new values");
  text << "\n  threads   " << threads();
  return text.str();
}

Array run(const Call& call) {
  Trial trial(call.op, call.inputs[0].dtype);
  return run_in(trial, call).result;
}

template <class Thrown>
testing::AssertionResult refuses(const Call& call) {
  return passes(call, [&](Trial& trial) { EXPECT_THROW(run_in(trial, call, false), Thrown); });
}
template testing::AssertionResult refuses<DTypeError>(const Call& call);
template testing::AssertionResult refuses<ShapeError>(const Call& call);

testing::AssertionResult agrees(const Call& call, std::optional<bool> must_panic) {
  const DType dtype = call.inputs[0].dtype;
  if (!takes(call.op, dtype) || call.inputs.back().dtype != dtype ||
      (call.dtype && !may_widen(call.op, dtype, *call.dtype))) {
    return refuses<DTypeError>(call);
  }
  const std::vector<Tensor> operands = operands_of(call);
  if (call.op == "divide" && integers.has(dtype) && std::ranges::count(operands[1].values, Value()) > 0)
    return refuses<ArithmeticError>(call);
  if (reduces(call.op) && reduction::formula_of(call.op).lacks_a_value(operands[0].shape, call.axes))
    return refuses<ShapeError>(call);

  return passes(call, [&](Trial& trial) {
    const Outcome outcome = run_in(trial, call);
    EXPECT_EQ(outcome.result.device(), default_device());
    if (call.out) trial.expect_returned(outcome.out, outcome.result);
    if (reduces(call.op)) {
      const reduction::Terms terms{
          .result = result_dtype(call), .option = static_cast<Real>(call.ddof), .condition = &call.predicate};
      expect_result(trial, reduction::formula_of(call.op), operands,
                    {.axes = call.axes, .keep_dims = call.keep_dims}, terms, outcome.result);
    } else {
      expect_result(trial, elementwise::formula_of(call.op), operands,
                    {.dtype = dtype, .condition = &call.predicate}, outcome.result);
    }
    EXPECT_EQ(outcome.panic.has_value(), must_panic.value_or(outcome.panic.has_value()));
    expect_panic(call, operands, outcome);
  });
}

}  // namespace opx::test
