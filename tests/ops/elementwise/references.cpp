#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>

#include "ops/elementwise/formulas.hpp"

namespace opx::test::elementwise {
namespace {

const std::vector<std::string>& operand_names(const std::string& op) {
  static const std::vector<OpInfo> table = ops();
  const auto found = std::ranges::find(table, op, &OpInfo::name);
  if (found == table.end()) throw std::logic_error("There is no op " + op);
  return found->operands;
}

Attributes attributes_for(const Formula& formula, bool other_options, Point& point) {
  Attributes attributes;
  for (std::size_t i = 0; i < formula.options.size(); ++i) {
    const Option& option = formula.options[i];
    const auto value = static_cast<double>(other_options ? option.other : option.usual);
    point.options.at(i) = round_to(point.working(), value);
    if (!other_options) continue;
    attributes[option.name] =
        option.name == std::string("equal_nan") ? Attribute(value != 0) : Attribute(value);
  }
  if (formula.needs == Needs::condition || formula.needs == Needs::condition_in_place) {
    static const Predicate above_zero_or_nan =
        either(above_zero(), {cond::nan(), [](Real x) { return std::isnan(x); }, "nan()"});
    point.condition = &above_zero_or_nan;
    attributes["condition"] = point.condition->condition;
  }
  return attributes;
}

Range range_for(const Formula& formula, DType dtype, int place) {
  if (formula.needs == Needs::ties) return {-2, 2};
  if (complexes.has(dtype)) return {};
  if (!integers.has(dtype)) return dtype == DType::boolean ? Range{} : formula.domain;
  if (place == 1 && formula.needs == Needs::divisor) return {-100, 100};
  if (place == 1 && formula.needs == Needs::exponent) return {0, 70};
  if (place == 1 && formula.needs == Needs::shift) return {-2, 8.0L * width_of(dtype) + 2};
  return formula.takes.has(DType::f32) && !formula.options.empty() ? Range{} : Range{-infinity, infinity};
}

std::vector<Tensor> draw_operands(Trial& trial, const Formula& formula) {
  // The rows leave a tail at every vector width.
  const Shape shape{trial.extent(2), 37};
  const std::array<Shape, 3> broadcast_shapes{shape, {2, 1}, {37}};
  std::vector<Tensor> operands;
  for (int place = 0; place < formula.operands; ++place) {
    const DType dtype = place == 0 && formula.needs == Needs::mask ? DType::boolean : trial.dtype;
    const Range range = range_for(formula, dtype, place);
    Tensor operand = trial.draw(dtype, shape, range);
    if (trial.form == Form::broadcast && place > 0) {
      operand.shape = broadcast_shapes[place];
      operand.values.resize(size_of(operand.shape));
    }
    for (Value& value : operand.values) {
      if (formula.needs == Needs::ties) value = {std::round(value.real()), std::round(value.imag() / 2)};
      if (formula.needs == Needs::divisor && place == 1 && value == Value()) value = 1;
    }
    operands.push_back(std::move(operand));
  }
  return operands;
}

void check(Trial& trial, const Formula& formula) {
  check_on(trial, formula, draw_operands(trial, formula));
  check_on(trial, formula, draw_operands(trial, formula), {.other_options = true, .with_out = true});
  if (formula.operands == 1 || trial.form == Form::empty || trial.op == "assign_if") return;
  // Each form passes a different operand as the number, from the last to the first that may be one.
  const int first = formula.needs == Needs::mask || formula.needs == Needs::condition_in_place ? 1 : 0;
  const int number = formula.operands - 1 - static_cast<int>(trial.form) % (formula.operands - first);
  check_on(trial, formula, draw_operands(trial, formula), {.number = number});
}

void check_allclose(Trial& trial) {
  const Tensor x = trial.draw({trial.extent(2), 37}, {1, 8});
  Tensor y = x;
  const auto expect = [&](bool close, const Attributes& attributes) {
    const Array result = trial.run({trial.place(x), trial.place(y)}, attributes).at(0);
    trial.expect(result, {DType::boolean, {}, {close || x.values.empty() ? 1.0L : 0.0L}});
  };
  expect(true, {});
  if (!y.values.empty()) y.values[trial.below(std::ssize(y.values))] *= 2;
  expect(false, {});
  expect(true, {{"rtol", 0.51}});
  expect(false, {{"rtol", 0.49}});
  expect(true, {{"atol", 12}});
}

const References elementwise_references([] {
  std::vector<Reference> references{{"allclose", floats | complexes, check_allclose}};
  for (const Formula& formula : all_formulas()) {
    references.push_back({formula.op, formula.dtypes(), [&](Trial& trial) { check(trial, formula); }});
  }
  return references;
}());

}  // namespace

Real Point::step(Real value) const {
  if (!stepwise) return value;
  const Real rounded = round_to(working(), value);
  if (!std::isinf(rounded) || !std::isfinite(value) || !std::isfinite(x + y + w)) return rounded;
  const int exponent = std::ilogb(value);
  return std::ldexp(round_to(working(), std::ldexp(value, -exponent)), exponent);
}

DType Formula::result_of(DType dtype) const {
  return gives == Gives::mask ? DType::boolean : gives == Gives::part ? part_of(dtype) : dtype;
}

Answer Formula::answer(Point point, Value got) const {
  const Definition definition = complexes.has(point.dtype) ? complex : real;
  const Answer exact = definition(point);
  if (fits(result_of(point.dtype), got, exact.value, exact.tolerance)) return exact;
  point.stepwise = true;
  const Answer stepwise = definition(point);
  return fits(result_of(point.dtype), got, stepwise.value, stepwise.tolerance) ? stepwise : exact;
}

const std::vector<Formula>& all_formulas() {
  static const std::vector<Formula> formulas = [] {
    std::vector<Formula> all = plain_formulas();
    for (Formula& formula : float_formulas()) all.push_back(std::move(formula));
    return all;
  }();
  return formulas;
}

const Formula& formula_of(const std::string& op) {
  const auto found = std::ranges::find(all_formulas(), op, &Formula::op);
  if (found == all_formulas().end()) throw std::logic_error(op + " has no formula");
  return *found;
}

bool expect_result(Trial& trial, const Formula& formula, const std::vector<Tensor>& operands, Point point,
                   const Array& result) {
  const Tensor got = read(result);
  Tensor wanted{formula.result_of(trial.dtype), operands[0].shape};
  std::vector<Tolerance> tolerances;
  wanted.values.reserve(got.values.size());
  tolerances.reserve(got.values.size());
  const std::array<std::array<Real*, 2>, 3> parts{
      {{&point.x, &point.x_imag}, {&point.y, &point.y_imag}, {&point.w, &point.w_imag}}};
  for (std::size_t i = 0; i < operands[0].values.size() && got.shape == wanted.shape; ++i) {
    for (std::size_t place = 0; place < operands.size(); ++place) {
      *parts[place][0] = operands[place].values[i].real();
      *parts[place][1] = operands[place].values[i].imag();
    }
    const Answer answer = formula.answer(point, got.values[i]);
    wanted.values.push_back(answer.value);
    tolerances.push_back(answer.tolerance);
  }
  trial.explain = [&](std::size_t i) {
    std::ostringstream text;
    text.precision(20);
    text << "from";
    for (const Tensor& operand : operands) {
      complexes.has(operand.dtype) ? text << ' ' << operand.values[i]
                                   : text << ' ' << operand.values[i].real();
    }
    return text.str();
  };
  const bool right = trial.expect_each(result, wanted, tolerances);
  trial.explain = {};
  return right;
}

bool check_on(Trial& trial, const Formula& formula, std::vector<Tensor> operands, const Usage& usage) {
  trial.note = usage.number >= 0 ? "with a number" : usage.with_out ? "with out" : "";
  if (usage.other_options && !formula.options.empty()) trial.note += " and options";
  Point point{trial.dtype};
  Attributes attributes = attributes_for(formula, usage.other_options, point);
  if (usage.number >= 0) {
    const Value value = operands[usage.number].values.at(0);
    operands[usage.number] = {trial.dtype, {}, {value}};
    attributes[operand_names(trial.op).at(usage.number)] =
        complexes.has(trial.dtype) ? Scalar(value) : scalar_for(trial.dtype, value.real());
  }
  const Shape shape = common_shape(operands);
  const bool in_place = formula.needs == Needs::condition_in_place && !usage.with_out;
  std::vector<Array> arrays;
  for (int place = 0; place < formula.operands; ++place) {
    if (place == usage.number) continue;
    arrays.push_back(place == 0 && in_place ? trial.place_out(operands[0]) : trial.place(operands[place]));
  }
  Array out = in_place ? arrays[0] : Array();
  if (usage.with_out) attributes["out"] = out = trial.place_out(formula.result_of(trial.dtype), shape);

  const Array result = trial.run(arrays, attributes).at(0);
  if (!formula.dtypes().has(trial.dtype)) return false;
  if (out.has_value()) trial.expect_returned(out, result);
  for (Tensor& operand : operands) operand = operand.broadcast_to(shape);
  return expect_result(trial, formula, operands, point, result);
}

}  // namespace opx::test::elementwise
