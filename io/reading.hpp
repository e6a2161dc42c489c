#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "opx/io.hpp"

namespace opx::io {

/// How much more may be unpacked. The allowance grows with the packed bytes that have been read, so a bomb
/// is refused early on, and only once with each of them, however the layers nest.
class ExpansionLimit {
 public:
  explicit ExpansionLimit(std::optional<std::int64_t> fixed);

  void earn(std::size_t packed_bytes);
  /// Throws a `FormatError` past the limit.
  void spend(std::size_t unpacked_bytes, const FileCall& call);

 private:
  std::size_t limit_;
  bool is_fixed_;
  std::size_t spent_ = 0;
};

/// One call of `load` or its kin.
class Reading {
 public:
  Reading(FileCall asked, const LoadOptions& given, bool wants_all)
      : call(std::move(asked)), options(given), limit(given.max_expanded_bytes), wants_all_(wants_all) {}

  /// Whether an array of this name is worth reading. If not, the name is noted for a message.
  [[nodiscard]] bool wants(const std::string& name);
  [[nodiscard]] bool is_done() const { return !arrays_.empty() && !(wants_all_ && options.name.empty()); }
  /// Takes the next array of the file, if it is wanted. An empty name is made up.
  void offer(std::string name, Array array);

  /// Refuses a file that has nothing that was wanted.
  [[nodiscard]] std::vector<NamedArray> finish() &&;

  FileCall call;
  const LoadOptions& options;
  ExpansionLimit limit;
  /// How many layers of compression and archives are around what is being read.
  int depth = 0;
  /// The name of the archive's member that is being read, which its first array takes.
  std::string member;

 private:
  bool wants_all_;
  std::vector<std::string> seen_;
  std::vector<NamedArray> arrays_;
};

/// Reads a file of any format. `name` is only for its extension.
void read_file(InputFile& file, const std::filesystem::path& name, Reading& reading);

}  // namespace opx::io
