#include "io/safetensors/header_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "array/layout.hpp"

namespace opx::io {
namespace {

/// Takes the JSON parser's events one by one. A tree of values would hide repeated keys, and take many times
/// the header's size.
class SafetensorsEvents {
 public:
  SafetensorsEvents(std::string_view text, const FileCall& call) : text_(text), call_(call) {}

  bool start_object(std::size_t /*size*/) {
    if (depth_ >= entry_depth) other_value();
    return descend();
  }

  bool end_object() {
    if (--depth_ == header_depth && !is_metadata_) finish_tensor();
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    if (depth_ != entry_depth || (field_ != Field::shape && field_ != Field::offsets)) other_value();
    return descend();
  }

  bool end_array() {
    --depth_;
    return true;
  }

  bool key(std::string& name) {
    if (depth_ == header_depth)
      start_entry(std::move(name));
    else if (depth_ == entry_depth)
      start_field(std::move(name));
    return true;
  }

  bool string(std::string& text) {
    if (depth_ == entry_depth && field_ == Field::dtype) {
      tensor_.type = std::move(text);
    } else if (depth_ == entry_depth && field_ == Field::metadata) {
      if (field_name_ != "format" || text != "pt") header.metadata_keys.push_back(field_name_);
    } else {
      other_value();
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) {
    if (depth_ != list_depth || field_ == Field::unknown || number > INT64_MAX) return other_value();
    if (field_ == Field::offsets) {
      if (offset_count_ == 2) return other_value();
      (offset_count_++ == 0 ? tensor_.begin : tensor_.end) = number;
    } else if (tensor_.shape.size() < max_rank) {
      tensor_.shape.push_back(static_cast<std::int64_t>(number));
    } else {
      call_.refuse(fmt::format("tensor {} has more than {} axes. Save it with fewer.",
                               quoted_name(tensor_.name), max_rank));
    }
    return true;
  }

  bool null() { return (depth_ == header_depth && is_metadata_) || other_value(); }
  bool boolean(bool /*value*/) { return other_value(); }
  bool number_integer(std::int64_t /*number*/) { return other_value(); }
  bool number_float(double /*number*/, const std::string& /*text*/) { return other_value(); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return other_value(); }

  [[noreturn]] bool parse_error(std::size_t bytes_read, const std::string& /*token*/,
                                const nlohmann::json::exception& /*error*/) const {
    refuse_syntax(std::min(std::max<std::size_t>(bytes_read, 1) - 1, text_.size()));
  }

  [[noreturn]] void refuse_syntax(std::size_t place) const {
    refuse_damage(fmt::format("it isn't JSON in UTF-8 at its byte {}, {}", place,
                              place < text_.size() ? excerpt(text_.substr(place)) : "where it ends"));
  }

  [[noreturn]] void refuse_damage(std::string_view problem) const {
    call_.refuse(
        fmt::format("the safetensors header is damaged: {}. Download or save the file again.", problem));
  }

  SafetensorsHeader header;

 private:
  /// The safetensors library passes over a tensor's unknown fields, so opx does too.
  enum class Field : std::uint8_t { dtype, shape, offsets, metadata, unknown };

  // The depth is the number of objects and lists that are open.
  static constexpr int header_depth = 1;
  static constexpr int entry_depth = 2;
  static constexpr int list_depth = 3;
  static constexpr int deepest = 16;

  bool descend() {
    if (++depth_ > deepest) refuse_damage(fmt::format("it nests more than {} levels deep", deepest));
    return true;
  }

  void start_entry(std::string name) {
    is_metadata_ = name == safetensors_metadata_key;
    if (is_metadata_ && std::exchange(has_metadata_, true)) refuse_damage("it has __metadata__ twice");
    tensor_ = {};
    tensor_.name = std::move(name);
    has_field_ = {};
    offset_count_ = 0;
  }

  void start_field(std::string name) {
    field_name_ = std::move(name);
    field_ = is_metadata_                    ? Field::metadata
             : field_name_ == "dtype"        ? Field::dtype
             : field_name_ == "shape"        ? Field::shape
             : field_name_ == "data_offsets" ? Field::offsets
                                             : Field::unknown;
    if (field_ <= Field::offsets && std::exchange(has_field_.at(static_cast<std::size_t>(field_)), true))
      refuse_damage(fmt::format("tensor {} has {} twice", quoted_name(tensor_.name), field_name_));
  }

  void finish_tensor() {
    if (std::ranges::count(has_field_, false) > 0 || offset_count_ != 2) {
      refuse_damage(fmt::format("tensor {} lacks its dtype, its shape or its two data_offsets",
                                quoted_name(tensor_.name)));
    }
    if (const auto problem = shape_problem(tensor_.shape))
      call_.refuse(fmt::format("in tensor {}, {}", quoted_name(tensor_.name), *problem));
    header.tensors.push_back(std::exchange(tensor_, {}));
  }

  /// Accepts a value that the format has no place for only within an unknown field.
  bool other_value() {
    if (depth_ < header_depth) refuse_damage("it is no JSON object");
    if (is_metadata_) refuse_damage("its __metadata__ isn't an object of strings");
    if (depth_ == header_depth)
      refuse_damage(fmt::format("tensor {} is no JSON object", quoted_name(tensor_.name)));
    if (field_ == Field::unknown) return true;
    refuse_damage(fmt::format("the {} of tensor {} should be {}", field_name_, quoted_name(tensor_.name),
                              field_ == Field::dtype   ? "a string"
                              : field_ == Field::shape ? "a list of whole numbers from 0 to 2^63 - 1"
                                                       : "two whole numbers from 0 to 2^63 - 1"));
  }

  std::string_view text_;
  const FileCall& call_;
  int depth_ = 0;
  bool is_metadata_ = false;
  bool has_metadata_ = false;
  TensorEntry tensor_;
  Field field_ = Field::unknown;
  std::string field_name_;
  /// Whether the tensor has had each of the first three kinds of field.
  std::array<bool, 3> has_field_{};
  int offset_count_ = 0;
};

}  // namespace

SafetensorsHeader parse_safetensors_header(std::string_view text, const FileCall& call) {
  SafetensorsEvents events(text, call);
  // The parser would take a zero byte for the end.
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) events.refuse_syntax(zero);
  nlohmann::json::sax_parse(text, &events);

  std::vector<std::string_view> names;
  names.reserve(events.header.tensors.size());
  for (const TensorEntry& tensor : events.header.tensors) names.emplace_back(tensor.name);
  std::ranges::sort(names);
  if (const auto repeated = std::ranges::adjacent_find(names); repeated != names.end())
    events.refuse_damage(fmt::format("two tensors are named {}", quoted_name(*repeated)));
  return std::move(events.header);
}

}  // namespace opx::io
