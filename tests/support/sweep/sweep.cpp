#include "support/sweep/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "support/gpu.hpp"

namespace opx::test {
namespace {

constexpr std::int64_t margin = 3;

std::vector<Reference>& registry() {
  static std::vector<Reference> references;
  return references;
}

bool same_part(Real x, Real y) { return x == y ? std::signbit(x) == std::signbit(y) : x != x && y != y; }

bool repeats_along(const Tensor& tensor, std::size_t axis) {
  const std::int64_t step = strides_of(tensor.shape)[axis];
  for (std::int64_t i = 0; i < std::ssize(tensor.values); ++i) {
    const Value first = tensor.values[i - i / step % tensor.shape[axis] * step];
    const Value value = tensor.values[i];
    if (!same_part(first.real(), value.real()) || !same_part(first.imag(), value.imag())) return false;
  }
  return true;
}

Shape strides_in(Trial& trial, const Tensor& tensor, bool writable) {
  const Form form = trial.form;
  Shape strides = form == Form::any && trial.coin()
                      ? random_strides(trial, tensor.shape)
                      : strides_of(tensor.shape, form == Form::strided ? Order::f : Order::c);
  const bool may_repeat = !writable && (form == Form::broadcast || form == Form::any);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (form == Form::strided) strides[axis] *= axis == 0 ? -2 : 3;
    if (may_repeat && repeats_along(tensor, axis)) strides[axis] = 0;
  }
  return strides;
}

Real slack_of(DType dtype, Value wanted, const Tolerance& tolerance) {
  Real size = std::isfinite(wanted.real()) ? std::abs(wanted.real()) : 0;
  if (complexes.has(dtype) && std::isfinite(wanted.imag())) size = std::hypot(size, wanted.imag());
  const Real unit = tolerance.ulps > 0 && floats.has(part_of(dtype)) ? ulp(part_of(dtype), size) : 0;
  return tolerance.absolute + tolerance.relative * size + tolerance.ulps * unit;
}

bool part_fits(DType dtype, Real got, Real wanted, Real slack, bool signed_zeros) {
  if (!floats.has(dtype)) return std::abs(got - wanted) <= slack;
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) && std::isnan(wanted);
  if (signed_zeros && got == 0 && std::signbit(got) != std::signbit(wanted)) return false;
  if (got == wanted || got == round_to(dtype, wanted)) return true;
  if (std::isinf(wanted)) return false;
  // An Inf passes if a value within the tolerance would overflow.
  if (std::isinf(got)) return got == round_to(dtype, wanted + (got > 0 ? slack : -slack));
  return std::abs(got - wanted) <= slack;
}

}  // namespace

Tensor Tensor::broadcast_to(const Shape& larger) const {
  Shape strides = strides_of(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] == 1 ? 0 : 1;
  strides.insert(strides.begin(), larger.size() - shape.size(), 0);
  Tensor result{dtype, larger};
  result.values.reserve(size_of(larger));
  for (const std::int64_t at : offsets_of(larger, strides)) result.values.push_back(values.at(at));
  return result;
}

Shape common_shape(const std::vector<Tensor>& operands) {
  Shape shape;
  for (const Tensor& operand : operands) {
    if (operand.shape.size() > shape.size())
      shape.insert(shape.begin(), operand.shape.size() - shape.size(), 1);
    const std::size_t skipped = shape.size() - operand.shape.size();
    for (std::size_t axis = 0; axis < operand.shape.size(); ++axis) {
      if (operand.shape[axis] != 1) shape[skipped + axis] = operand.shape[axis];
    }
  }
  return shape;
}

std::vector<DType> DTypes::members() const {
  std::vector<DType> found;
  for (int i = 0; i <= static_cast<int>(DType::utf8); ++i) {
    if (has(static_cast<DType>(i))) found.push_back(static_cast<DType>(i));
  }
  return found;
}

DType part_of(DType dtype) {
  return dtype == DType::c64 ? DType::f32 : dtype == DType::c128 ? DType::f64 : dtype;
}

Real epsilon_of(DType dtype) { return floats.has(part_of(dtype)) ? ulp(part_of(dtype), 1) : 0; }

bool fits(DType dtype, Value got, Value wanted, const Tolerance& tolerance) {
  const bool has_zero = got.real() == 0 || (complexes.has(dtype) && got.imag() == 0);
  if (got == wanted && !(has_zero && tolerance.signed_zeros)) return true;
  const DType part = part_of(dtype);
  const Real slack = slack_of(dtype, wanted, tolerance);
  return part_fits(part, got.real(), wanted.real(), slack, tolerance.signed_zeros) &&
         (part == dtype || part_fits(part, got.imag(), wanted.imag(), slack, tolerance.signed_zeros));
}

std::string mismatch(DType dtype, Value got, Value wanted, const Tolerance& tolerance) {
  if (fits(dtype, got, wanted, tolerance)) return {};
  const bool complex = complexes.has(dtype);
  std::ostringstream text;
  text.precision(20);
  if (complex) text << "got " << got << ", wanted " << wanted;
  if (!complex) text << "got " << got.real() << ", wanted " << wanted.real();
  text.precision(3);
  text << " within " << slack_of(dtype, wanted, tolerance);
  if (const Real unit = slack_of(dtype, wanted, {.ulps = 1}); unit > 0) {
    text << "; that is " << std::abs(got - wanted) / unit << " ULP off";
  }
  return text.str();
}

Tensor read(const Array& array) {
  Tensor tensor{array.dtype(), Shape(array.shape().begin(), array.shape().end())};
  const DType part = part_of(tensor.dtype);
  const std::int64_t width = width_of(tensor.dtype);
  const Bytes bytes = bytes_of(array);
  tensor.values.reserve(array.size());
  for (std::int64_t at = 0; at < std::ssize(bytes); at += width) {
    tensor.values.emplace_back(load(part, &bytes[at]),
                               part == tensor.dtype ? 0 : load(part, &bytes[at + width / 2]));
  }
  return tensor;
}

testing::AssertionResult holds(const Array& array, DType dtype, const Values& values) {
  const Tensor found = read(array);
  if (found.dtype != dtype || found.values.size() != values.size())
    return testing::AssertionFailure() << "the array is " << array.dtype() << array.shape();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::string fault = mismatch(dtype, found.values[i], values[i], {.signed_zeros = true});
    if (!fault.empty()) return testing::AssertionFailure() << dtype << " element " << i << ": " << fault;
  }
  return testing::AssertionSuccess();
}

struct Trial::Placed {
  std::shared_ptr<Bytes> memory;
  /// A copy of the whole memory from before the op ran.
  Bytes before;
  std::optional<opx_test::DeviceBytes> on_gpu{};
  /// The byte offsets at which the op may write `width` bytes.
  std::vector<std::int64_t> writable{};
  std::int64_t width = 0;
};

Trial::Trial(std::string op_name, DType op_dtype, Form operand_form)
    : Random(op_name + to_string(op_dtype) + std::to_string(static_cast<int>(operand_form))),
      op(std::move(op_name)),
      dtype(op_dtype),
      form(operand_form) {}

Trial::Trial(std::string op_name, DType op_dtype, const Random& choices)
    : Random(choices), op(std::move(op_name)), dtype(op_dtype), form(Form::any) {}

Trial::~Trial() {
  note.clear();
  for (Placed& placed : placed_) {
    const Bytes after =
        placed.on_gpu ? bytes_of(placed.on_gpu->view(0, DType::u8, {placed.before.size()})) : *placed.memory;
    if (refused_) placed.writable.clear();
    for (const std::int64_t at : placed.writable) std::copy_n(&after[at], placed.width, &placed.before[at]);
    expect(after == placed.before,
           "nothing is written but the elements of out, and those only if the op runs");
  }
}

Tensor Trial::draw(DType of, const Shape& shape, Range range) {
  const DType part = part_of(of);
  const Format& format = format_of(part);
  const Real low =
      std::clamp(format.is_float ? range.low : std::ceil(range.low), format.lowest, format.highest);
  const Real high = std::clamp(format.is_float ? range.high : std::floor(range.high), low, format.highest);
  const auto next = [&] {
    const Real fraction = static_cast<Real>(bits()) * 0x1p-64L;
    if (format.is_float) return round_to(part, low + fraction * (high - low));
    return std::min(low + std::floor(fraction * (high - low + 1)), high) + 0;
  };
  Tensor tensor{of, shape};
  if (form == Form::broadcast && !shape.empty()) tensor.shape[0] = 1;
  if (form == Form::any && !shape.empty() && one_in(5)) tensor.shape[below(std::ssize(shape))] = 1;
  for (std::int64_t left = size_of(tensor.shape); left > 0; --left) {
    const Real real = next();
    tensor.values.emplace_back(real, part == of ? 0 : next());
  }
  return tensor.shape == shape ? tensor : tensor.broadcast_to(shape);
}

Array Trial::place(const Tensor& tensor) { return place(tensor, false); }
Array Trial::place_out(const Tensor& tensor) { return place(tensor, true); }
Array Trial::place_out(DType of, const Shape& shape) { return place({of, shape}, true); }

Array Trial::place(const Tensor& tensor, bool writable) {
  View view = allocate(tensor.dtype, tensor.shape, strides_in(*this, tensor, writable), margin);
  view.staged = form == Form::any && opx_test::on_gpu() && one_in(6);
  const DType part = part_of(tensor.dtype);
  const std::int64_t width = width_of(tensor.dtype);
  const std::vector<std::int64_t> offsets = offsets_of(view.shape, view.strides);
  for (std::size_t i = 0; i < tensor.values.size(); ++i) {
    std::byte* const element = view.memory->data() + view.offset + offsets.at(i) * width;
    store(part, element, tensor.values[i].real());
    if (part != tensor.dtype) store(part, element + width / 2, tensor.values[i].imag());
  }
  return place_view(view, writable);
}

Array Trial::place_view(const View& view, bool writable) {
  const auto known = std::ranges::find(placed_, view.memory, &Placed::memory);
  Placed& placed = known != placed_.end() ? *known : placed_.emplace_back(Placed{view.memory, *view.memory});
  if (writable) {
    placed.width = width_of(view.dtype);
    placed.writable = offsets_of(view.shape, view.strides);
    for (std::int64_t& at : placed.writable) at = view.offset + at * placed.width;
  }
  if (view.staged || !opx_test::on_gpu()) return view.array();
  if (!placed.on_gpu) placed.on_gpu.emplace(view.memory->data(), view.memory->size());
  return placed.on_gpu->view(view.offset, view.dtype, view.shape, view.strides);
}

std::vector<Array> Trial::run(const std::vector<Array>& operands, const Attributes& attributes) {
  std::optional<Attributes> told;
  const ModeScope scope(checks_listeners ? mode() | Mode::operations : mode());
  if (checks_listeners) {
    profiler::add_listener([&](const profiler::OpEvent& event) {
      if (event.op == op) told = event.options;
    });
  }
  const std::shared_ptr<void> drop_listener(nullptr, [this](void*) {
    if (checks_listeners) profiler::reset();
  });
  std::vector<Array> results = executor ? executor(operands, attributes) : execute(op, operands, attributes);
  synchronize();
  for (const auto& [name, value] : checks_listeners ? attributes : Attributes()) {
    const Array* const array = value.get_if<Array>();
    // A listener gets a generator's seed and counter instead of it, and doesn't get rot's results.
    const bool may_lack = (array != nullptr && !array->has_value()) || name == "generator" ||
                          name == "device" || name.starts_with("out_");
    if (!may_lack && !(told && told->contains(name))) expect(false, "a listener is told of " + name);
  }
  return results;
}

bool Trial::expect(bool is_kept, const std::string& promise) {
  ++expectations_;
  constexpr std::array forms{"contiguous", "strided", "broadcast", "empty", "any"};
  if (!is_kept) {
    ADD_FAILURE() << op << " of " << dtype << ", " << forms[static_cast<int>(form)]
                  << (note.empty() ? "" : ", ") << note << ": " << promise;
  }
  return is_kept;
}

bool Trial::expect(const Array& got, const Tensor& wanted, const Tolerance& tolerance) {
  return expect_each(got, wanted, std::vector(wanted.values.size(), tolerance));
}

void Trial::expect_returned(const Array& out, const Array& result) {
  expect(bytes_of(out) == bytes_of(result) && (out.size() == 0 || out.strides() == result.strides()),
         "it returns the out that it wrote");
}

bool Trial::expect_each(const Array& got, const Tensor& wanted, const std::vector<Tolerance>& each) {
  const Tensor found = read(got);
  if (found.dtype != wanted.dtype || found.shape != wanted.shape) {
    return expect(false, "got " + to_string(found.dtype) + to_string(Dims(found.shape)) + ", wanted " +
                             to_string(wanted.dtype) + to_string(Dims(wanted.shape)));
  }
  std::string first;
  int count = 0;
  for (std::size_t i = 0; i < found.values.size(); ++i) {
    if (fits(found.dtype, found.values[i], wanted.values.at(i), each.at(i)) || count++ > 0) continue;
    const std::string fault = mismatch(found.dtype, found.values[i], wanted.values[i], each[i]);
    first =
        "at " + to_string(Dims(index_of(i, found.shape))) + (explain ? ", " + explain(i) : "") + ", " + fault;
  }
  return expect(count == 0, std::to_string(count) + " wrong; " + first);
}

void Trial::conduct(const std::function<void(Trial&)>& check, bool taken) {
  try {
    check(*this);
    expect(taken, "the dtype should have been refused");
    expect(!taken || expectations_ > 1, "the check expects nothing");
  } catch (const DTypeError& error) {
    refused_ = true;
    expect(!taken, error.what());
  } catch (const std::exception& error) {
    expect(false, error.what());
  }
}

References::References(std::vector<Reference> references) {
  for (Reference& reference : references) registry().push_back(std::move(reference));
}

const std::vector<Reference>& all_references() { return registry(); }

}  // namespace opx::test
