// The records and their offsets are those of PKWARE's APPNOTE.TXT, sections 4.3.12 to 4.3.16.

#include "io/npy/zip_extent.hpp"

#include <algorithm>
#include <optional>
#include <string_view>

namespace opx::io {
namespace {

constexpr std::size_t end_record_bytes = 22;
constexpr std::size_t longest_comment = 65535;
constexpr std::size_t zip64_locator_bytes = 20;
constexpr std::size_t zip64_end_record_bytes = 56;
constexpr std::size_t entry_bytes = 46;
/// A field of this value has its real one in a zip64 record.
constexpr std::uint64_t zip64_mark = 0xFFFFFFFF;

/// Reads a little-endian field. The record must be long enough.
std::uint64_t field(std::string_view record, std::size_t offset, std::size_t bytes) {
  std::uint64_t value = 0;
  record.copy(reinterpret_cast<char*>(&value), bytes, offset);
  return value;
}

struct Directory {
  std::uint64_t start;
  std::uint64_t size;
  /// Where the records that follow the directory begin.
  std::uint64_t end;
};

/// Returns nothing if other data follows the last archive.
std::optional<Directory> find_directory(const ReadAt& read_at, std::uint64_t file_size) {
  const std::uint64_t tail_start =
      file_size -
      std::min<std::uint64_t>(file_size, zip64_locator_bytes + end_record_bytes + longest_comment);
  const std::string tail = read_at(tail_start, file_size - tail_start);
  const std::size_t at = tail.rfind("PK\5\6");
  if (at == std::string::npos || tail.size() - at < end_record_bytes) return std::nullopt;
  if (tail.find_first_not_of('\0', at + end_record_bytes + field(tail, at + 20, 2)) != std::string::npos)
    return std::nullopt;
  if (at < zip64_locator_bytes || tail.compare(at - zip64_locator_bytes, 4, "PK\6\7") != 0)
    return Directory{field(tail, at + 16, 4), field(tail, at + 12, 4), tail_start + at};

  const std::uint64_t start = std::min(field(tail, at - zip64_locator_bytes + 8, 8), file_size);
  const std::string record = read_at(start, zip64_end_record_bytes);
  if (record.size() < zip64_end_record_bytes || !record.starts_with("PK\6\6") ||
      start + 12 + field(record, 4, 8) + zip64_locator_bytes != tail_start + at)
    return std::nullopt;
  return Directory{field(record, 48, 8), field(record, 40, 8), start};
}

}  // namespace

bool is_one_whole_zip(const ReadAt& read_at, std::uint64_t file_size) {
  // After `cat a.npz b.npz`, the last archive's offsets count from its own start.
  const std::optional<Directory> directory = find_directory(read_at, file_size);
  if (!directory || directory->start > directory->end || directory->end - directory->start != directory->size)
    return false;
  // After two calls of numpy.savez on one open file they count from the file's, but none of them is 0.
  const std::string entries = read_at(directory->start, directory->size);
  for (std::size_t at = 0; at + entry_bytes <= entries.size();
       at +=
       entry_bytes + field(entries, at + 28, 2) + field(entries, at + 30, 2) + field(entries, at + 32, 2)) {
    const std::uint64_t member_start = field(entries, at + 42, 4);
    if (member_start == 0 || (member_start == zip64_mark && at == 0)) return true;
  }
  return directory->start == 0;
}

}  // namespace opx::io
