#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "opx/array.hpp"
#include "opx/error.hpp"

namespace opx {

struct ReplayOptions {
  /// Left out, the default device.
  std::optional<Device> device{};
};

struct Replay {
  /// The message of the panic that was dumped.
  std::string recorded;
  /// The operands that the op had written over before they were saved. With any, the outcome may differ.
  std::vector<std::string> overwritten;
  /// What the op did this time, under the modes that it had then.
  std::optional<Panic> panic;
  /// Empty if it panicked.
  std::vector<Array> results;
};

/// Runs the op of a folder that `OPX_DUMP` made. A host's op must have been registered. A folder that is
/// damaged, or lacks an operand, is a `FormatError`.
OPX_API Replay replay(const std::filesystem::path& folder, const ReplayOptions& options = {},
                      Site site = Site::here());

}  // namespace opx
