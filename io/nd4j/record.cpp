#include "io/nd4j/record.hpp"

#include <algorithm>
#include <array>

#include "array/layout.hpp"

namespace opx::io {
namespace {

constexpr auto nd4j_types = std::to_array<Nd4jType>({
    {"DOUBLE", DType::f64, 0, 0x4000},
    {"FLOAT", DType::f32, 1, 0x2000},
    {"HALF", DType::f16, 2, 0x1000},
    {"LONG", DType::i64, 3, 0x40000},
    {"INT", DType::i32, 4, 0x20000},
    {"SHORT", DType::i16, 5, 0x10000},
    {"UBYTE", DType::u8, 6, 0x808000},
    {"BYTE", DType::i8, 7, 0x8000},
    {"BOOL", DType::boolean, 8, 0x80000},
    {"BFLOAT16", DType::bf16, 11, 0x800},
    {"UINT16", DType::u16, 12, 0x810000},
    {"UINT32", DType::u32, 13, 0x820000},
    {"UINT64", DType::u64, 14, 0x840000},
});

struct RecordMode {
  std::string_view name;
  std::size_t count_bytes;
};

/// The mode that current ND4J writes is last.
constexpr auto record_modes = std::to_array<RecordMode>(
    {{"HEAP", 4}, {"DIRECT", 4}, {"JAVACPP", 4}, {"LONG_SHAPE", 8}, {"MIXED_DATA_TYPES", 8}});

}  // namespace

const Nd4jType& nd4j_type(DType dtype, const FileCall& call) {
  const auto* const type = std::ranges::find(nd4j_types, dtype, &Nd4jType::dtype);
  if (type == nd4j_types.end()) {
    call.refuse<DTypeError>(
        fmt::format("ND4J's records can't hold {}. Use a .npy or .pb file.", to_string(dtype)));
  }
  return *type;
}

bool starts_with_record(std::string_view bytes) {
  return std::ranges::any_of(
      record_modes, [&](const RecordMode& mode) { return bytes.starts_with(counted_text(mode.name)); });
}

std::string_view RecordReader::bytes(std::size_t count) {
  const std::string_view next = file_.available(count) == count ? file_.peek(count) : "";
  if (next.size() < count) refuse_damage("it is cut short");
  file_.skip(count);
  return next;
}

std::int64_t RecordReader::integer(std::size_t bytes) {
  std::uint64_t value = 0;
  for (const char byte : this->bytes(bytes)) value = value << 8U | static_cast<unsigned char>(byte);
  return bytes == 4 ? static_cast<std::int32_t>(value) : static_cast<std::int64_t>(value);
}

std::string RecordReader::text() { return std::string(bytes(static_cast<std::size_t>(integer(2)))); }

DType RecordReader::dtype_of_ordinal() {
  const std::int64_t ordinal = integer(4);
  const auto* const type = std::ranges::find(nd4j_types, ordinal, &Nd4jType::ordinal);
  if (type == nd4j_types.end())
    refuse_damage(fmt::format("it names type number {}, which holds no numbers", ordinal));
  return type->dtype;
}

RecordHead RecordReader::head() {
  const std::string mode_name = text();
  const auto* const mode = std::ranges::find(record_modes, mode_name, &RecordMode::name);
  if (mode == record_modes.end())
    refuse_damage(fmt::format("a record has the unknown mode {}", excerpt(mode_name)));
  RecordHead head{mode == &record_modes.back(), integer(mode->count_bytes), {}};
  if (shape_problem({head.count})) refuse_damage(fmt::format("a record claims {} elements", head.count));

  const std::string type_name = text();
  if (type_name == compressed_type_name) return head;
  if (type_name == "UTF8")
    call_.refuse(
        "the array is of strings, whose text ND4J leaves out of its stream. Export them another way.");
  const auto* const type = std::ranges::find(nd4j_types, type_name, &Nd4jType::name);
  if (type == nd4j_types.end())
    refuse_damage(fmt::format("a record has the unknown type {}", excerpt(type_name)));
  head.dtype = type->dtype;
  return head;
}

void RecordReader::refuse_damage(std::string_view problem) const {
  call_.refuse(fmt::format("the ND4J stream is damaged: {}. Copy or save it again.", problem));
}

std::string big_endian(std::int64_t value, std::size_t bytes) {
  std::string written;
  while (bytes-- > 0) written += static_cast<char>(static_cast<std::uint64_t>(value) >> (8 * bytes));
  return written;
}

std::string counted_text(std::string_view text) { return big_endian(std::ssize(text), 2).append(text); }

std::string record_head(std::int64_t count, std::string_view type_name) {
  return counted_text(record_modes.back().name) + big_endian(count, 8) + counted_text(type_name);
}

void add_record(Output& output, const Array& dense, const FileCall& call) {
  output.add(record_head(dense.size(), nd4j_type(dense.dtype(), call).name));
  const Array swapped = host_array(dense.dtype(), {dense.size()}, call);
  std::ranges::copy(bytes_of(dense), memory_of(swapped));
  swap_byte_order(swapped);
  output.add(swapped);
}

}  // namespace opx::io
