#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "opx/array.hpp"
#include "opx/error.hpp"

namespace opx {

struct ReplayOptions {
  /// The device to run on. If this is unset, the default device is used.
  std::optional<Device> device{};
};

struct Replay {
  /// The message of the panic that was dumped.
  std::string recorded;
  /// The operands that the op had written over before they were saved. With any, the outcome may differ.
  std::vector<std::string> overwritten;
  /// The panic, if any, that the op raised this time, under the modes that were recorded.
  std::optional<Panic> panic;
  /// The op's results, which are empty if it panicked.
  std::vector<Array> results;
};

/// Runs the op of a folder that `OPX_DUMP` made. A `HostOp` must have been registered. A folder that is
/// damaged, or lacks an operand, is a `FormatError`.
OPX_API Replay replay(const std::filesystem::path& folder, const ReplayOptions& options = {},
                      Site site = Site::here());

}  // namespace opx
