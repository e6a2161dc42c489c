#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "opx/io.hpp"

namespace opx::io {

/// The limit on decompressed bytes. It grows only with the compressed bytes of the outermost layer, so that
/// nesting layers doesn't multiply it.
class ExpansionLimit {
 public:
  explicit ExpansionLimit(std::optional<std::int64_t> fixed);

  /// Raises the limit for packed bytes that have been read, unless it is final.
  void earn(std::size_t packed_bytes);
  /// Makes the limit final, given the size of all the packed data.
  void earn_all(std::size_t packed_bytes);
  /// Throws a `FormatError` past the limit.
  void spend(std::size_t unpacked_bytes, const FileCall& call);
  /// Refuses a size that can never fit, before anything is unpacked for it.
  void check_claim(std::size_t unpacked_bytes, const FileCall& call) const;

 private:
  [[noreturn]] void refuse(const FileCall& call) const;

  std::size_t limit_;
  bool is_final_;
  std::size_t spent_ = 0;
};

/// The file, or the member of an archive, whose arrays are being read.
struct Container {
  /// The member's name, which is empty for the file itself.
  std::string member;
  std::size_t arrays_read = 0;
};

/// The state of one call of `load`, `load_all` or `from_bytes`.
class Reading {
 public:
  Reading(FileCall asked, const LoadOptions& given, bool wants_all)
      : call(std::move(asked)), options(given), limit(given.max_expanded_bytes), wants_all_(wants_all) {}

  /// Refuses a file of several arrays if the call returns only one and doesn't name it.
  void check_choice(const std::vector<std::string>& names) const;
  /// Whether a member of this name may hold a wanted array. If not, the name is noted for a message.
  [[nodiscard]] bool wants_member(const std::string& name);
  /// Whether the array that was asked for by name has been read, so that the rest of a stream needn't be.
  [[nodiscard]] bool is_done() const;
  /// Returns the name that the caller knows the container's array at `place` by. An unnamed array gets one.
  [[nodiscard]] std::string full_name(std::string name, std::size_t place) const;
  /// Keeps the container's next array if it is wanted. One that isn't may be an empty handle.
  void offer(std::string name, Array array);
  /// Notes something that the result leaves out or changes.
  void warn(std::string_view loss);

  /// Refuses a file that has nothing that was wanted, or more than the call can give.
  [[nodiscard]] std::vector<NamedArray> take_arrays();

  FileCall call;
  const LoadOptions& options;
  ExpansionLimit limit;
  /// How many layers of compression and archives are around what is being read.
  int depth = 0;
  Container container;
  /// The caller's callbacks get these two once the whole file has been read.
  std::vector<std::string> warnings;
  std::vector<TableInfo> tables;

 private:
  bool wants_all_;
  /// The names of all arrays so far, wanted or not.
  std::vector<std::string> names_;
  std::vector<NamedArray> arrays_;
};

/// Reads a file of any format. `name` is only for its extension.
void read_file(InputFile& file, const std::filesystem::path& name, Reading& reading);

}  // namespace opx::io
