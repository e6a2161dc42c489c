#include "support/view.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "support/gpu.hpp"

namespace opx::test {
namespace {

const void* first_element(const Array& array) {
  switch (array.dtype()) {
    case DType::boolean: return array.data<const bool>();
    case DType::u8: return array.data<const std::uint8_t>();
    case DType::u16: return array.data<const std::uint16_t>();
    case DType::u32: return array.data<const std::uint32_t>();
    case DType::u64: return array.data<const std::uint64_t>();
    case DType::i8: return array.data<const std::int8_t>();
    case DType::i16: return array.data<const std::int16_t>();
    case DType::i32: return array.data<const std::int32_t>();
    case DType::i64: return array.data<const std::int64_t>();
    case DType::f16: return array.data<const Float16>();
    case DType::bf16: return array.data<const BFloat16>();
    case DType::f32: return array.data<const float>();
    case DType::f64: return array.data<const double>();
    case DType::c64: return array.data<const std::complex<float>>();
    case DType::c128: return array.data<const std::complex<double>>();
    default: throw std::logic_error("The tests can't read " + to_string(array.dtype()));
  }
}

Shape to_shape(const Dims& dims) { return {dims.begin(), dims.end()}; }

Values gather(DType dtype, const std::byte* first, const Shape& shape, const Shape& strides) {
  const std::int64_t bytes = format_of(dtype).bytes;
  Values values;
  values.reserve(size_of(shape));
  for (const std::int64_t at : offsets_of(shape, strides)) values.push_back(load(dtype, first + at * bytes));
  return values;
}

}  // namespace

std::int64_t size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

Shape strides_of(const Shape& shape, Order order) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = order == Order::f ? i : shape.size() - 1 - i;
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

Shape random_strides(Random& random, const Shape& shape) {
  if (random.below(3) == 0) return strides_of(shape, random.one_in(3) ? Order::f : Order::c);
  Shape fastest_first(shape.size());
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  if (random.one_in(2)) random.shuffle(fastest_first);
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (const std::int64_t axis : fastest_first) {
    if (random.one_in(std::ssize(shape) + 2)) stride *= 2 + random.below(2);
    if (random.one_in(6)) stride += random.below(4);
    strides[axis] = random.one_in(4) ? -stride : stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

std::vector<std::int64_t> offsets_of(const Shape& shape, const Shape& strides) {
  std::vector<std::int64_t> offsets(size_of(shape));
  if (offsets.empty()) return offsets;
  std::int64_t inner = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    for (std::int64_t i = inner; i < inner * shape[axis]; ++i)
      offsets[i] = offsets[i - inner] + strides[axis];
    inner *= shape[axis];
  }
  return offsets;
}

Shape index_of(std::int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

std::int64_t View::bytes_before() const {
  if (size_of(shape) == 0) return 0;
  std::int64_t reach = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] < 0) reach -= strides[axis] * (shape[axis] - 1);
  }
  return reach * width_of(dtype);
}

std::int64_t View::bytes_spanned() const {
  std::int64_t span = 1;  // An empty view gets one element too, so that it has an address.
  if (size_of(shape) > 0) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      span += std::abs(strides[axis]) * (shape[axis] - 1);
  }
  return span * width_of(dtype);
}

Array View::array() const {
  if (staged || !opx_test::on_gpu())
    return wrap(static_cast<void*>(memory->data() + offset), dtype, shape, strides, memory);
  return opx_test::DeviceBytes(memory->data(), memory->size()).view(offset, dtype, shape, strides);
}

Values View::read() const { return gather(dtype, memory->data() + offset, shape, strides); }

void View::write(const Values& values) const {
  const std::int64_t bytes = format_of(dtype).bytes;
  const std::vector<std::int64_t> offsets = offsets_of(shape, strides);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    store(dtype, memory->data() + offset + offsets[i] * bytes, values.at(i));
  }
}

std::string View::text() const {
  return to_string(dtype) + to_string(Dims(shape)) + " with strides " + to_string(Dims(strides)) +
         " at byte " + std::to_string(offset) + (staged ? ", staged" : "");
}

View allocate(DType dtype, const Shape& shape, const Shape& strides, std::int64_t margin) {
  View view{.dtype = dtype, .shape = shape, .strides = strides.empty() ? strides_of(shape) : strides};
  const std::int64_t margin_bytes = margin * width_of(dtype);
  view.memory = std::make_shared<Bytes>(view.bytes_spanned() + 2 * margin_bytes, filler);
  view.offset = margin_bytes + view.bytes_before();
  return view;
}

View view_of(DType dtype, const Values& values, const Shape& shape, const Shape& strides,
             std::int64_t margin) {
  View view = allocate(dtype, shape, strides, margin);
  view.write(values);
  return view;
}

View vector_of(DType dtype, const Values& values) { return view_of(dtype, values, {std::ssize(values)}); }

Values values_of(const Array& anywhere) {
  const Array array = anywhere.to(Device::cpu());
  return gather(array.dtype(), static_cast<const std::byte*>(first_element(array)), to_shape(array.shape()),
                to_shape(array.strides()));
}

Bytes bytes_of(const Array& anywhere) {
  const Array array = anywhere.to(Device::cpu());
  const auto* first = static_cast<const std::byte*>(first_element(array));
  const std::int64_t width = width_of(array.dtype());
  const Shape shape = to_shape(array.shape());
  const Shape strides = to_shape(array.strides());
  if (strides == strides_of(shape)) return {first, first + array.size() * width};
  Bytes bytes(array.size() * width);
  auto next = bytes.begin();
  for (const std::int64_t at : offsets_of(shape, strides))
    next = std::copy_n(first + at * width, width, next);
  return bytes;
}

}  // namespace opx::test
