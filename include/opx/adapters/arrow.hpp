#pragma once

/// @file
/// Converts between arrays and Arrow's tensors and arrays. Numbers aren't copied; `bool` and `utf8` are,
/// since Arrow lays them out differently. Link libarrow. It is tested with Arrow 27. ND4J's own Arrow tensor
/// messages, which Arrow can't read, aren't supported.

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/tensor.h>
#include <arrow/type.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opx/adapters/refusal.hpp"
#include "opx/creation.hpp"

namespace opx {

/// Returns Arrow's type for a dtype: `uint8` to `uint64`, `int8` to `int64`, `float16` to `float64`,
/// `boolean` or `utf8`. Returns null for `bf16` and the complex dtypes, which Arrow lacks.
[[nodiscard]] inline std::shared_ptr<arrow::DataType> to_arrow_type(DType dtype) {
  switch (dtype) {
    case DType::boolean: return arrow::boolean();
    case DType::u8: return arrow::uint8();
    case DType::u16: return arrow::uint16();
    case DType::u32: return arrow::uint32();
    case DType::u64: return arrow::uint64();
    case DType::i8: return arrow::int8();
    case DType::i16: return arrow::int16();
    case DType::i32: return arrow::int32();
    case DType::i64: return arrow::int64();
    case DType::f16: return arrow::float16();
    case DType::f32: return arrow::float32();
    case DType::f64: return arrow::float64();
    case DType::utf8: return arrow::utf8();
    default: return nullptr;
  }
}

/// Returns the dtype for one of Arrow's types, if there is one. `large_utf8` gives `utf8` too.
[[nodiscard]] inline std::optional<DType> from_arrow_type(const arrow::DataType& type) {
  if (type.id() == arrow::Type::LARGE_STRING) return DType::utf8;
  for (int place = 0; place <= static_cast<int>(DType::utf8); ++place) {
    const std::shared_ptr<arrow::DataType> known = to_arrow_type(static_cast<DType>(place));
    if (known && known->id() == type.id()) return static_cast<DType>(place);
  }
  return std::nullopt;
}

namespace detail {

/// Spans the elements of an array whose strides aren't negative.
class ArrowBuffer : public arrow::Buffer {
 public:
  ArrowBuffer(const Array& x, int element_bytes, Site site)
      : arrow::Buffer(static_cast<const std::uint8_t*>(host_address(x, site)), span_of(x) * element_bytes),
        owner_(x) {
    is_mutable_ = !x.read_only();
  }

 private:
  static std::int64_t span_of(const Array& x) {
    std::int64_t last = 0;
    for (std::size_t axis = 0; axis < x.shape().size(); ++axis)
      last += (x.shape()[axis] - 1) * x.strides()[axis];
    return x.size() == 0 ? 0 : last + 1;
  }

  Array owner_;
};

inline std::shared_ptr<arrow::DataType> arrow_type_for(const char* asked, const Array& x, const Site& site) {
  std::shared_ptr<arrow::DataType> type = to_arrow_type(x.dtype());
  if (!type)
    refuse_adapting<DTypeError>(asked, site,
                                "Arrow has no " + to_string(x.dtype()) + ". Convert x, or take its parts.");
  return type;
}

template <class Builder, class Values>
std::shared_ptr<arrow::Array> build_arrow_array(const Values& values, const Site& site) {
  Builder builder;
  std::shared_ptr<arrow::Array> built;
  arrow::Status status = builder.AppendValues(values);
  if (status.ok()) status = builder.Finish(&built);
  if (!status.ok())
    refuse_adapting<DeviceError>("to_arrow_array", site, status.ToString() + ". Work in slices.");
  return built;
}

template <class T, class ArrowArray>
Array copy_arrow_array(const arrow::Array& source, const Site& site) {
  std::vector<T> values;
  values.reserve(static_cast<std::size_t>(source.length()));
  for (std::int64_t i = 0; i < source.length(); ++i)
    values.push_back(T(static_cast<const ArrowArray&>(source).GetView(i)));
  return array<T>(values, {source.length()}, site);
}

inline void require_arrow_on_host(const arrow::Buffer* buffer, const Site& site) {
  if (buffer != nullptr && !buffer->is_cpu())
    refuse_adapting<DeviceError>("from_arrow", site, "the data isn't on the CPU. Copy it there.");
}

}  // namespace detail

/// Shares x as a tensor. x must hold numbers, and have no negative stride.
[[nodiscard]] inline std::shared_ptr<arrow::Tensor> to_arrow_tensor(const Array& x,
                                                                    Site site = Site::here()) {
  const std::shared_ptr<arrow::DataType> type = detail::arrow_type_for("to_arrow_tensor", x, site);
  if (!arrow::is_tensor_supported(type->id()))
    detail::refuse_adapting<DTypeError>("to_arrow_tensor", site,
                                        "Arrow's tensors hold only numbers. Use to_arrow_array.");
  std::vector<std::int64_t> strides;
  for (const std::int64_t stride : x.strides()) {
    if (stride < 0)
      detail::refuse_adapting<ShapeError>("to_arrow_tensor", site,
                                          "x is reversed, and Arrow has no negative strides. Copy x.");
    strides.push_back(stride * type->byte_width());
  }
  return std::make_shared<arrow::Tensor>(type,
                                         std::make_shared<detail::ArrowBuffer>(x, type->byte_width(), site),
                                         std::vector(x.shape().begin(), x.shape().end()), strides);
}

/// Converts a vector, which must be contiguous if it holds numbers. Arrow assumes that nobody writes it.
[[nodiscard]] inline std::shared_ptr<arrow::Array> to_arrow_array(const Array& x, Site site = Site::here()) {
  const std::shared_ptr<arrow::DataType> type = detail::arrow_type_for("to_arrow_array", x, site);
  if (x.rank() != 1)
    detail::refuse_adapting<ShapeError>("to_arrow_array", site,
                                        "x is no vector. Reshape it, or use to_arrow_tensor.");
  if (x.dtype() == DType::boolean)
    return detail::build_arrow_array<arrow::BooleanBuilder>(x.to_vector<bool>(site), site);
  if (x.dtype() == DType::utf8)
    return detail::build_arrow_array<arrow::StringBuilder>(x.to_vector<std::string>(site), site);
  if (x.size() > 1 && x.strides()[0] != 1)
    detail::refuse_adapting<ShapeError>("to_arrow_array", site, "x isn't contiguous. Copy it.");
  return arrow::MakeArray(arrow::ArrayData::Make(
      type, x.size(), {nullptr, std::make_shared<detail::ArrowBuffer>(x, type->byte_width(), site)}, 0));
}

/// Returns a view of the tensor, which is read-only unless the tensor is mutable.
[[nodiscard]] inline Array from_arrow(const arrow::Tensor& tensor, Site site = Site::here()) {
  detail::require_arrow_on_host(tensor.data().get(), site);
  const int width = tensor.type()->byte_width();
  Dims strides;
  for (const std::int64_t stride : tensor.strides()) {
    if (stride % width != 0)
      detail::refuse_adapting<ShapeError>("from_arrow", site,
                                          "a stride is no whole number of elements. Copy the tensor.");
    strides.push_back(stride / width);
  }
  return detail::wrap_memory(tensor.raw_data(), from_arrow_type(*tensor.type()).value(), !tensor.is_mutable(),
                             tensor.shape(), strides, tensor.data(), site);
}

/// Returns a vector, which is read-only unless it is a copy. `source` must have no nulls.
[[nodiscard]] inline Array from_arrow(const arrow::Array& source, Site site = Site::here()) {
  const std::optional<DType> dtype = from_arrow_type(*source.type());
  if (!dtype)
    detail::refuse_adapting<DTypeError>(
        "from_arrow", site, "opx has no dtype for " + source.type()->ToString() + ". Cast the array.");
  const std::shared_ptr<arrow::Buffer>& values = source.data()->buffers[1];
  detail::require_arrow_on_host(values.get(), site);
  if (source.null_count() > 0) {
    detail::refuse_adapting<FormatError>("from_arrow", site,
                                         "it has " + std::to_string(source.null_count()) +
                                             " null(s), which opx has no way to mark. Fill or drop them.");
  }
  switch (source.type_id()) {
    case arrow::Type::BOOL: return detail::copy_arrow_array<bool, arrow::BooleanArray>(source, site);
    case arrow::Type::STRING: return detail::copy_arrow_array<std::string, arrow::StringArray>(source, site);
    case arrow::Type::LARGE_STRING:
      return detail::copy_arrow_array<std::string, arrow::LargeStringArray>(source, site);
    default: break;
  }
  const std::uint8_t* const first =
      source.length() > 0 ? values->data() + source.offset() * source.type()->byte_width() : nullptr;
  return detail::wrap_memory(first, *dtype, true, {source.length()}, {}, values, site);
}

}  // namespace opx
