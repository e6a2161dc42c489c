#include "io/nd4j/nd4j.hpp"

#include <array>
#include <utility>

#include "array/state.hpp"
#include "io/codecs/compressed.hpp"
#include "io/nd4j/record.hpp"

namespace opx::io {
namespace {

constexpr std::int64_t empty_flag = 0x8;
constexpr std::int64_t sparse_flag = 0x2;
/// Besides extents and strides, a shape record has the rank, the extras, the EWS and the order.
constexpr std::int64_t other_shape_words = 4;
constexpr std::size_t longest_opening = 512;

/// The parts of a `DataSet`, in order, by their bits in its first byte.
constexpr std::array<std::pair<unsigned, const char*>, 4> data_set_parts{
    {{1, "features"}, {2, "labels"}, {8, "features_mask"}, {16, "labels_mask"}}};
constexpr unsigned labels_are_features = 4;
constexpr unsigned has_metadata = 32;

/// Release 0.4-rc3.8 has bare words, and then two names, in place of the first record.
bool starts_with_bare_shape(std::string_view bytes) {
  if (bytes.size() < 4 || !bytes.starts_with(std::string_view("\0\0\0", 3))) return false;
  const std::size_t words = 1 + 2 * std::size_t{static_cast<unsigned char>(bytes[3])};
  bytes.remove_prefix(std::min(bytes.size(), 4 * words));
  return bytes.starts_with(counted_text("float")) || bytes.starts_with(counted_text("double"));
}

bool starts_with_array(std::string_view bytes) {
  return starts_with_record(bytes) || starts_with_bare_shape(bytes);
}

struct ShapeInfo {
  Dims shape;
  Dims strides;
  std::int64_t extras = 0;
};

class StreamParser {
 public:
  StreamParser(InputFile& file, Reading& reading)
      : file_(file), reading_(reading), records_(file, reading.call) {}

  Array next_array() {
    const ShapeInfo info =
        starts_with_bare_shape(file_.peek(longest_opening)) ? bare_shape() : shape_record();
    if ((info.extras & sparse_flag) != 0)
      reading_.call.refuse("the array is sparse. In ND4J, make it dense first.");
    if (const auto problem = shape_problem(info.shape))
      reading_.call.refuse("in the ND4J stream, " + *problem);
    if (!info.shape.empty() || (info.extras & empty_flag) == 0) return arranged(data_record(), info);
    // Here rank 0 means no elements, and ND4J's writer stops before the data record.
    return file_.peek(1).empty() ? host_array(dtype_in(info.extras), {0}, reading_.call)
                                 : arranged(data_record(), {{0}, {1}});
  }

 private:
  ShapeInfo shape_words(std::int64_t rank, std::size_t word_bytes) {
    if (rank < 0 || std::cmp_greater(rank, max_rank))
      records_.refuse_damage(fmt::format("its rank is {}, and the limit is {}", rank, max_rank));
    ShapeInfo info;
    for (Dims* const list : {&info.shape, &info.strides}) {
      for (std::int64_t axis = 0; axis < rank; ++axis) list->push_back(records_.integer(word_bytes));
    }
    return info;
  }

  ShapeInfo bare_shape() {
    ShapeInfo info = shape_words(records_.integer(4), 4);
    records_.text();
    if (records_.text() != "real")
      reading_.call.refuse("the array is of ND4J's old complex type. Save its two parts.");
    return info;
  }

  ShapeInfo shape_record() {
    const RecordHead head = records_.head();
    if (head.dtype != DType::i32 && head.dtype != DType::i64)
      records_.refuse_damage("its first record is no shape");
    const std::size_t word_bytes = head.dtype == DType::i32 ? 4 : 8;
    const std::int64_t rank = records_.integer(word_bytes);
    ShapeInfo info = shape_words(rank, word_bytes);
    if (head.count != 2 * rank + other_shape_words)
      records_.refuse_damage(fmt::format("its shape record has {} words for rank {}", head.count, rank));
    const std::int64_t extras = records_.integer(word_bytes);
    if (head.is_current) info.extras = extras;
    records_.bytes(2 * word_bytes);  // Only the strides tell the layout.
    return info;
  }

  [[nodiscard]] DType dtype_in(std::int64_t extras) const {
    for (const DType dtype : dtypes::reals.members()) {
      if (nd4j_type(dtype, reading_.call).flags == (extras & ~empty_flag)) return dtype;
    }
    records_.refuse_damage("an empty array has no type");
  }

  Array data_record() {
    const RecordHead head = records_.head();
    if (head.dtype) return read_elements(file_, *head.dtype, {head.count}, std::endian::big, reading_.call);

    const Codec& codec = codec_named<FormatError>(records_.text(), reading_.call);
    std::int64_t packed_bytes = records_.integer(8);
    const std::int64_t bytes = records_.integer(8);
    const std::int64_t count = records_.integer(8);
    // ND4J may leave the packed size out.
    if (packed_bytes == 0 && codec.name == "NOOP") packed_bytes = bytes;
    if (packed_bytes < 0 || shape_problem({count}))
      records_.refuse_damage("a compressed record has an impossible size");
    const DType dtype = head.is_current ? records_.dtype_of_ordinal() : float_dtype(bytes, count);
    const std::string_view payload = records_.bytes(static_cast<std::size_t>(packed_bytes));
    if (reading_.depth == 0) reading_.limit.earn(payload.size());
    reading_.limit.spend(byte_count(dtype, {count}), reading_.call);
    Array elements = host_array(dtype, {count}, reading_.call);
    run_decompress(codec, std::as_bytes(std::span(payload)), elements, reading_.call);
    return elements;
  }

  /// Older streams have only the sizes to tell the type by.
  [[nodiscard]] DType float_dtype(std::int64_t bytes, std::int64_t count) const {
    for (const DType dtype : {DType::f32, DType::f64, DType::f16}) {
      if (bytes == count * size_of(dtype)) return dtype;
    }
    records_.refuse_damage(fmt::format("{} compressed elements claim to have taken {} bytes", count, bytes));
  }

  [[nodiscard]] Array arranged(const Array& elements, ShapeInfo info) const {
    if (count_of(info.shape) == 0) return host_array(elements.dtype(), info.shape, reading_.call);
    for (std::size_t axis = 0; axis < info.shape.size(); ++axis) {
      if (info.shape[axis] == 1) info.strides[axis] = 1;  // ND4J may store any stride for such an axis.
    }
    const auto refuse_layout = [&] {
      records_.refuse_damage(fmt::format("the shape {} with strides {} doesn't fit its {} element(s)",
                                         to_string(info.shape), to_string(info.strides), elements.size()));
    };
    if (strides_problem(info.shape, info.strides)) refuse_layout();
    const Layout layout(info.shape, info.strides);
    if (layout.lowest < 0 || layout.highest >= elements.size() || layout.size > elements.size())
      refuse_layout();
    const Array view = make_view(elements, layout);
    return layout.size == elements.size() && !overlaps_itself(layout)
               ? view
               : view.copy(Order::c, reading_.call.site);
  }

  InputFile& file_;
  Reading& reading_;
  RecordReader records_;
};

void read_data_set(InputFile& file, Reading& reading) {
  const auto parts = static_cast<unsigned char>(file.peek(1).front());
  file.skip(1);
  for (const auto& [bit, name] : data_set_parts) {
    if ((parts & bit) == 0 || reading.is_done()) continue;
    const Array part = StreamParser(file, reading).next_array();
    reading.offer(name, part);
    if (bit == 1 && (parts & labels_are_features) != 0) reading.offer("labels", part);
  }
  if (reading.is_done() || file.peek(1).empty()) return;
  if ((parts & has_metadata) == 0)
    reading.call.refuse("more bytes follow its DataSet. Save each DataSet in a file of its own.");
  reading.warn("the DataSet's Java metadata, and all that follows it, is skipped.");
}

/// x must be dense in C or F order.
std::string shape_record_of(const Array& x, const FileCall& call) {
  const std::int64_t flags = nd4j_type(x.dtype(), call).flags | (x.size() == 0 ? empty_flag : 0);
  const Order order = layout_of(x).dense_c ? Order::c : Order::f;
  std::string record = record_head(2 * x.rank() + other_shape_words, "LONG") + big_endian(x.rank(), 8);
  for (const Dims& list :
       {x.shape(), dense_layout(x.shape(), order).strides, Dims{flags, 1, order == Order::c ? 99 : 102}}) {
    for (const std::int64_t word : list) record += big_endian(word, 8);
  }
  return record;
}

}  // namespace

bool looks_like_nd4j(std::string_view start) {
  return starts_with_array(start) || (!start.empty() && starts_with_array(start.substr(1)));
}

void read_nd4j(InputFile& file, Reading& reading) {
  const std::string_view start = file.peek(longest_opening);
  if (!starts_with_array(start) && looks_like_nd4j(start)) return read_data_set(file, reading);
  do {
    reading.offer("", StreamParser(file, reading).next_array());
  } while (!reading.is_done() && !file.peek(1).empty());
}

Output write_nd4j(const Array& x, std::string_view codec, const FileCall& call) {
  const Nd4jType& type = nd4j_type(x.dtype(), call);
  const Array packed = codec.empty() ? x : compress_for(call, x, codec, {});
  if (const std::shared_ptr<const Payload> payload = whole_payload(packed)) {
    const auto packed_bytes = std::ssize(payload->bytes);
    return Output::of(shape_record_of(packed, call) + record_head(packed_bytes, compressed_type_name) +
                          counted_text(payload->codec.name) + big_endian(packed_bytes, 8) +
                          big_endian(x.size() * size_of(x.dtype()), 8) + big_endian(x.size(), 8) +
                          big_endian(type.ordinal, 4),
                      std::string(as_text(payload->bytes)));
  }
  const Array dense = dense_on_host(x, call);
  Output output = Output::of(shape_record_of(dense, call));
  add_record(output, dense, call);
  return output;
}

}  // namespace opx::io
