#include <algorithm>
#include <cmath>

#include "ops/reduce/formulas.hpp"
#include "opx/error.hpp"

namespace opx::test::reduction {
namespace {

bool is_reduced(const Shape& shape, const std::optional<Shape>& axes, std::int64_t axis) {
  return !axes || std::ranges::count(*axes, axis) + std::ranges::count(*axes, axis - std::ssize(shape)) > 0;
}

std::optional<Shape> axes_of(const Usage& usage) {
  return usage.all_pairs && !usage.axes ? Shape{-1} : usage.axes;
}

Shape shape_of_result(const std::vector<Tensor>& operands, const Usage& usage) {
  const std::optional<Shape> axes = axes_of(usage);
  Shape shape = kept_shape(operands[0].shape, axes, usage.keep_dims && !usage.all_pairs);
  if (!usage.all_pairs) return shape;
  for (const std::int64_t extent : kept_shape(operands[1].shape, axes, false)) shape.push_back(extent);
  if (usage.keep_dims) shape.insert(shape.end(), axes.value().size(), 1);
  return shape;
}

Values parts_at(const Tensor& tensor, const Shape& positions, bool imaginary = false) {
  Values parts;
  parts.reserve(positions.size());
  for (const std::int64_t at : positions)
    parts.push_back(imaginary ? tensor.values[at].imag() : tensor.values[at].real());
  return parts;
}

Attributes attributes_for(Trial& trial, const Usage& usage) {
  Attributes attributes;
  if (usage.axes) attributes["axes"] = *usage.axes;
  if (usage.keep_dims) attributes["keep_dims"] = true;
  if (usage.all_pairs) attributes["all_pairs"] = true;
  if (usage.dtype) attributes["dtype"] = *usage.dtype;
  trial.note = usage.axes ? "axes " + to_string(Dims(*usage.axes)) : "no axes";
  if (usage.all_pairs) trial.note += ", all pairs";
  return attributes;
}

void check(Trial& trial, const Formula& formula) {
  const bool pairs = formula.needs == Needs::second_operand;
  const Shape shape{trial.extent(3), 2, 37};
  std::vector<Tensor> operands{draw(trial, formula, shape)};
  if (pairs) operands.push_back(draw(trial, formula, trial.form == Form::broadcast ? Shape{2, 37} : shape));
  check_on(trial, formula, operands);
  check_on(trial, formula, operands, {.axes = Shape{0}, .variant = 1});
  check_on(trial, formula, operands, {.axes = Shape{-1}, .keep_dims = true, .with_out = true, .variant = 2});
  if (trial.form == Form::contiguous) {
    const bool widens = formula.takes_dtype() && (trial.dtype == DType::f32 || trial.dtype == DType::c64);
    const DType wider = trial.dtype == DType::f32 ? DType::f64 : DType::c128;
    check_on(trial, formula, operands,
             {.axes = Shape{0, 2}, .dtype = widens ? std::optional(wider) : std::nullopt});
  }
  if (!pairs) return;
  check_on(trial, formula, {draw(trial, formula, {trial.extent(3), 19}), draw(trial, formula, {2, 2, 19})},
           {.all_pairs = true});
  check_on(trial, formula,
           {draw(trial, formula, {trial.extent(5), 3}), draw(trial, formula, {trial.extent(5), 9})},
           {.axes = Shape{0}, .keep_dims = true, .all_pairs = true, .with_out = true});
}

void check_softmax(Trial& trial) {
  const Tensor x = trial.draw({trial.extent(3), 2, 37});
  check_softmax_on(trial, x);
  check_softmax_on(trial, x, {.axes = Shape{0}});
  check_softmax_on(trial, x, {.axes = Shape{-1}, .with_out = true});
  check_softmax_on(trial, x, {.axes = Shape{0, 2}});
}

const References reduction_references([] {
  std::vector<Reference> references{{"softmax", floats, check_softmax},
                                    {"log_softmax", floats, check_softmax}};
  for (const Formula& formula : all_formulas()) {
    references.push_back({formula.op, formula.takes, [&](Trial& trial) { check(trial, formula); }});
  }
  return references;
}());

}  // namespace

Shape kept_shape(const Shape& shape, const std::optional<Shape>& axes, bool keep_dims) {
  Shape kept;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!is_reduced(shape, axes, axis)) {
      kept.push_back(shape[axis]);
    } else if (keep_dims) {
      kept.push_back(1);
    }
  }
  return kept;
}

bool Formula::lacks_a_value(const Shape& shape, const std::optional<Shape>& axes) const {
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && is_reduced(shape, axes, axis)) return needs == Needs::a_value;
  }
  return false;
}

std::vector<Shape> tads_of(const Shape& shape, const std::optional<Shape>& axes) {
  const Shape kept = kept_shape(shape, axes, true);
  Shape strides = strides_of(kept);
  for (std::size_t axis = 0; axis < kept.size(); ++axis) strides[axis] *= kept[axis] == 1 ? 0 : 1;
  std::vector<Shape> tads(size_of(kept));
  std::int64_t position = 0;
  for (const std::int64_t tad : offsets_of(shape, strides)) tads[tad].push_back(position++);
  return tads;
}

Tensor draw(Trial& trial, const Formula& formula, const Shape& shape) {
  const bool whole = (booleans | integers).has(trial.dtype);
  Range range;
  if (formula.data == Data::wide && whole) range = {-infinity, infinity};
  if (formula.data == Data::ties) range = {-2, 2};
  if (formula.data == Data::shares) range = whole ? Range{1, 9} : Range{0.05, 0.95};
  if (formula.data == Data::factors) range = whole ? Range{-100, 100} : Range{0.9, 1.1};
  Tensor tensor = trial.draw(shape, range);
  for (Value& value : tensor.values) {
    const Real x = value.real();
    if (formula.data == Data::ties) value = std::round(x);
    if (formula.data == Data::holes && !whole && x > 3) value = not_a_number;
    // Odd integers keep a product from wrapping to 0.
    if (formula.data == Data::factors && integers.has(trial.dtype) && std::fmod(x, 2) == 0) value = x + 1;
    if (formula.data == Data::factors && !whole && x < 0.95) value = -x;
  }
  return tensor;
}

Array check_on(Trial& trial, const Formula& formula, const std::vector<Tensor>& operands,
               const Usage& usage) {
  Attributes attributes = attributes_for(trial, usage);
  const bool has_condition = formula.needs == Needs::condition ||
                             (formula.needs == Needs::optional_condition && usage.variant % 2 == 1);
  const Terms terms{.result = usage.dtype.value_or(formula.result_of(trial.dtype)),
                    .option = formula.option_values[usage.variant % formula.option_values.size()],
                    .condition = has_condition ? &above_zero() : nullptr};
  if (formula.option != nullptr && (usage.variant > 0 || trial.op == "norm_p")) {
    attributes[formula.option] = static_cast<double>(terms.option);
  }
  if (has_condition) attributes["condition"] = terms.condition->condition;

  Array out;
  if (usage.with_out)
    attributes["out"] = out = trial.place_out(terms.result, shape_of_result(operands, usage));
  std::vector<Array> arrays;
  arrays.reserve(operands.size());
  for (const Tensor& operand : operands) arrays.push_back(trial.place(operand));

  if (formula.lacks_a_value(operands[0].shape, usage.axes)) {
    try {
      trial.run(arrays, attributes);
      trial.expect(false, "reducing nothing is a ShapeError");
    } catch (const ShapeError& error) {
      trial.expect(std::string(error.what()).starts_with(trial.op), "the error names the op");
    }
    return {};
  }
  Array result = trial.run(arrays, attributes).at(0);
  if (!formula.takes.has(trial.dtype)) return result;
  if (usage.with_out) trial.expect_returned(out, result);
  expect_result(trial, formula, operands, usage, terms, result);
  return result;
}

void expect_result(Trial& trial, const Formula& formula, const std::vector<Tensor>& operands,
                   const Usage& usage, Terms terms, const Array& result) {
  const std::optional<Shape> axes = axes_of(usage);
  const Tensor& x = operands[0];
  const Tensor second = operands.size() == 1 ? Tensor()
                        : usage.all_pairs    ? operands[1]
                                             : operands[1].broadcast_to(x.shape);
  const Tensor& y = operands.size() == 1 ? x : second;
  Tensor wanted{terms.result, shape_of_result(operands, usage)};
  std::vector<Tolerance> tolerances;
  const std::vector<Shape> all_of_y = usage.all_pairs ? tads_of(y.shape, axes) : std::vector<Shape>(1);
  for (const Shape& tad : tads_of(x.shape, axes)) {
    terms.x = parts_at(x, tad);
    for (const Shape& other : all_of_y) {
      if (operands.size() == 2 || complexes.has(x.dtype))
        terms.y = parts_at(y, usage.all_pairs ? other : tad, operands.size() == 1);
      const Answer answer = formula.definition(terms);
      wanted.values.push_back(answer.value);
      tolerances.push_back(answer.tolerance);
    }
  }
  trial.explain = [&](std::size_t i) {
    std::string text = "from";
    for (const Tensor& operand : usage.all_pairs ? std::vector<Tensor>() : operands) {
      Values values = parts_at(operand.broadcast_to(x.shape), tads_of(x.shape, axes)[i]);
      values.resize(std::min<std::size_t>(values.size(), 4));
      for (const Real value : values) text += ' ' + to_string(Scalar(static_cast<double>(value)));
      text += " ...";
    }
    return text;
  };
  trial.expect_each(result, wanted, tolerances);
  trial.explain = {};
}

Array check_softmax_on(Trial& trial, const Tensor& x, const Usage& usage) {
  Attributes attributes = attributes_for(trial, usage);
  Array out;
  if (usage.with_out) attributes["out"] = out = trial.place_out(x.dtype, x.shape);
  Array result = trial.run({trial.place(x)}, attributes).at(0);
  if (usage.with_out) trial.expect_returned(out, result);

  const Real epsilon = epsilon_of(x.dtype == DType::f64 ? DType::f64 : DType::f32);
  Tensor wanted = x;
  std::vector<Tolerance> tolerances(x.values.size());
  for (const Shape& tad : tads_of(x.shape, usage.axes)) {
    const Values values = parts_at(x, tad);
    Real greatest = -infinity;
    for (const Real value : values) greatest = std::isnan(value) || value > greatest ? value : greatest;
    Real total = 0;
    for (const Real value : values) total += std::exp(value - greatest);
    for (const std::int64_t at : tad) {
      const Real logarithm = x.values[at].real() - greatest - std::log(total);
      const Real error = std::isfinite(logarithm) ? (32 + std::abs(logarithm)) * epsilon : 0;
      wanted.values[at] = trial.op == "softmax" ? std::exp(logarithm) : logarithm;
      tolerances[at] = trial.op == "softmax" ? Tolerance{.ulps = 2, .relative = error}
                                             : Tolerance{.ulps = 1, .absolute = error};
    }
  }
  trial.expect_each(result, wanted, tolerances);
  return result;
}

}  // namespace opx::test::reduction
