#include "io/onnx/onnx.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "array/elements/dtypes.hpp"
#include "array/layout.hpp"

namespace opx::io {
namespace {

using Wire = protozero::pbf_wire_type;

enum TensorField : std::uint8_t {
  dims_field = 1,
  data_type_field,
  segment_field,
  float_field,
  int32_field,
  string_field,
  int64_field,
  name_field,
  raw_field,
  double_field,
  uint64_field,
  external_field = 13
};

struct OnnxType {
  DType dtype;
  /// The field that holds the elements, unless `raw_data` does.
  TensorField field;
};

/// The index is ONNX's `data_type` minus 1.
constexpr auto onnx_types = std::to_array<OnnxType>({{DType::f32, float_field},
                                                     {DType::u8, int32_field},
                                                     {DType::i8, int32_field},
                                                     {DType::u16, int32_field},
                                                     {DType::i16, int32_field},
                                                     {DType::i32, int32_field},
                                                     {DType::i64, int64_field},
                                                     {DType::utf8, string_field},
                                                     {DType::boolean, int32_field},
                                                     {DType::f16, int32_field},
                                                     {DType::f64, double_field},
                                                     {DType::u32, uint64_field},
                                                     {DType::u64, uint64_field},
                                                     {DType::c64, float_field},
                                                     {DType::c128, double_field},
                                                     {DType::bf16, int32_field}});

class TensorParser {
 public:
  TensorParser(std::string_view message, const FileCall& call)
      : message_(message.data(), message.size()), call_(call) {}

  NamedArray parse() {
    const OnnxType type = parse_description();
    if (type.dtype == DType::utf8) return {name_, parse_strings()};
    std::string typed;
    for (protozero::pbf_reader field = message_; field.next(type.field);) append_numbers(field, type, typed);
    if (raw_ && !typed.empty()) refuse_message("it has elements both in raw_data and in a typed field");
    const std::string_view bytes = raw_.value_or(typed);
    const auto width = static_cast<std::size_t>(size_of(type.dtype));
    if (bytes.size() != byte_count(type.dtype, shape_)) refuse_count(bytes.size() / width);
    InputFile elements = InputFile::of_bytes(bytes);
    return {name_, read_elements(elements, type.dtype, shape_, std::endian::little, call_)};
  }

  [[noreturn]] void refuse_message(std::string_view problem) const {
    call_.refuse(
        fmt::format("the file is no whole ONNX TensorProto: {}. If it is a model, save one of its "
                    "tensors; else copy or save it again.",
                    problem));
  }

 private:
  OnnxType parse_description() {
    std::uint64_t data_type = 0;
    for (protozero::pbf_reader field = message_; field.next();) {
      switch (field.tag()) {
        case dims_field:
          for_each_varint(field, [&](std::uint64_t extent) {
            if (shape_.size() == max_rank) refuse_message(fmt::format("it has more than {} axes", max_rank));
            shape_.push_back(static_cast<std::int64_t>(extent));
          });
          break;
        case data_type_field:
          // Protobuf would merge messages that lie end to end, and keep only the last one's elements.
          if (data_type != 0) refuse_message("it holds several, end to end");
          data_type = expect(field, Wire::varint).get_uint64();
          break;
        case name_field: name_ = bytes_in(field); break;
        case raw_field: raw_ = bytes_in(field); break;
        case segment_field: refuse_message("it is a segment of a larger one");
        case external_field:
          call_.refuse(
              "the tensor's elements are in another file. Load it with the onnx package, and save it whole.");
        default: field.skip();
      }
    }
    if (data_type == 0) refuse_message("it has no data_type");
    if (data_type > onnx_types.size()) {
      call_.refuse(fmt::format(
          "the tensor has ONNX's data_type {}, and opx has only 1 to {}. Cast it to FLOAT or INT8 first.",
          data_type, onnx_types.size()));
    }
    if (const auto problem = shape_problem(shape_)) call_.refuse("in the tensor, " + *problem);
    return onnx_types[data_type - 1];
  }

  Array parse_strings() {
    TextBuilder builder;
    for (protozero::pbf_reader field = message_; field.next(string_field);)
      add_string(builder, bytes_in(field), call_);
    if (builder.size() != count_of(shape_)) refuse_count(builder.size());
    return std::move(builder).finish(shape_);
  }

  /// A repeated field may be packed or not, and may come in several parts.
  void append_numbers(protozero::pbf_reader& field, OnnxType type, std::string& bytes) const {
    const auto append = [&](std::uint64_t value, std::int64_t width) {
      bytes.append(reinterpret_cast<const char*>(&value), static_cast<std::size_t>(width));
    };
    if (type.field != float_field && type.field != double_field) {
      return for_each_varint(field, [&](std::uint64_t value) {
        if (type.field == int32_field) value = static_cast<std::uint64_t>(static_cast<std::int32_t>(value));
        check_range(value, type.dtype);
        append(value, size_of(type.dtype));
      });
    }
    if (field.has_wire_type(Wire::length_delimited)) {
      bytes += bytes_in(field);
    } else if (type.field == float_field) {
      append(expect(field, Wire::fixed32).get_fixed32(), sizeof(float));
    } else {
      append(expect(field, Wire::fixed64).get_fixed64(), sizeof(double));
    }
  }

  void check_range(std::uint64_t value, DType dtype) const {
    const auto bits = static_cast<unsigned>(8 * size_of(dtype));
    if (bits == 64) return;
    const std::uint64_t bias = dtypes::signed_integers.has(dtype) ? std::uint64_t{1} << (bits - 1) : 0;
    if ((value + bias) >> bits != 0)
      refuse_message(
          fmt::format("it holds {}, which is no {}", static_cast<std::int64_t>(value), to_string(dtype)));
  }

  template <class Visitor>
  void for_each_varint(protozero::pbf_reader& field, Visitor visit) const {
    if (field.has_wire_type(Wire::varint)) return visit(field.get_uint64());
    for (const std::uint64_t value : expect(field, Wire::length_delimited).get_packed_uint64()) visit(value);
  }

  std::string_view bytes_in(protozero::pbf_reader& field) const {
    const protozero::data_view view = expect(field, Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  protozero::pbf_reader& expect(protozero::pbf_reader& field, Wire wire) const {
    if (!field.has_wire_type(wire))
      refuse_message(fmt::format("its field {} is of another type", field.tag()));
    return field;
  }

  [[noreturn]] void refuse_count(std::size_t found) const {
    refuse_message(fmt::format("its shape is {}, but it holds {} element(s)", to_string(shape_), found));
  }

  protozero::pbf_reader message_;
  const FileCall& call_;
  Dims shape_;
  std::string name_;
  std::optional<std::string_view> raw_;
};

}  // namespace

NamedArray read_onnx(std::string_view message, const FileCall& call) {
  TensorParser parser(message, call);
  try {
    return parser.parse();
  } catch (const protozero::end_of_buffer_exception&) {
    parser.refuse_message("it is cut short");
  } catch (const protozero::exception&) {
    parser.refuse_message("its bytes are no protobuf");
  }
}

Output write_onnx(const std::string& name, const Array& x, const FileCall& call) {
  const bool is_strings = x.dtype() == DType::utf8;
  const std::vector<std::string_view> strings = is_strings ? strings_of(x) : std::vector<std::string_view>();
  const std::size_t raw_bytes = is_strings ? 0 : byte_count(x.dtype(), x.shape());
  std::string head;
  const auto check_size = [&](std::size_t more) {
    if (head.size() + more > std::numeric_limits<std::int32_t>::max())
      call.refuse("a protobuf message holds less than 2 GiB. Save a .npy file.");
  };

  protozero::pbf_writer writer(head);
  for (const std::int64_t extent : x.shape()) writer.add_int64(dims_field, extent);
  const auto* const type = std::ranges::find(onnx_types, x.dtype(), &OnnxType::dtype);
  writer.add_int64(data_type_field, type - onnx_types.begin() + 1);
  for (const std::string_view text : strings) {
    check_size(text.size());
    writer.add_bytes(string_field, text.data(), text.size());
  }
  if (!name.empty()) writer.add_string(name_field, name);
  if (!is_strings) {
    // Only the field's key and length are written here, so that the elements needn't be copied.
    protozero::add_varint_to_buffer(&head, protozero::tag_and_type(raw_field, Wire::length_delimited));
    protozero::add_varint_to_buffer(&head, raw_bytes);
  }
  check_size(raw_bytes);
  Output output = Output::of(std::move(head));
  if (!is_strings) output.add(row_major(x, call));
  return output;
}

}  // namespace opx::io
