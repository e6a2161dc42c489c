#pragma once

// ND4J's binary stream is made of records, all of whose numbers are big-endian.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/output.hpp"

namespace opx::io {

struct Nd4jType {
  std::string_view name;
  DType dtype;
  std::int32_t ordinal;
  /// The type's bits in the `extras` word of the shape record.
  std::int64_t flags;
};

inline constexpr std::string_view compressed_type_name = "COMPRESSED";

/// Refuses a dtype that ND4J can't store.
const Nd4jType& nd4j_type(DType dtype, const FileCall& call);

struct RecordHead {
  /// Whether the record is in ND4J's current format, MIXED_DATA_TYPES.
  bool is_current = false;
  std::int64_t count = 0;
  /// A compressed record has no dtype here.
  std::optional<DType> dtype;
};

bool starts_with_record(std::string_view bytes);

class RecordReader {
 public:
  RecordReader(InputFile& file, const FileCall& call) : file_(file), call_(call) {}

  /// Reads an integer, which is signed unless it has fewer than 4 bytes.
  std::int64_t integer(std::size_t bytes);
  std::string text();
  DType dtype_of_ordinal();
  /// Refuses a count that no vector can have.
  RecordHead head();
  /// The view is valid until the next call.
  std::string_view bytes(std::size_t count);

  [[noreturn]] void refuse_damage(std::string_view problem) const;

 private:
  InputFile& file_;
  const FileCall& call_;
};

std::string big_endian(std::int64_t value, std::size_t bytes);
std::string counted_text(std::string_view text);
std::string record_head(std::int64_t count, std::string_view type_name);
/// Appends a record of a dense array's elements, in memory order.
void add_record(Output& output, const Array& dense, const FileCall& call);

}  // namespace opx::io
