#pragma once

/// @file
/// Runs the op of a dump again. A dump is the folder in which a panic saves its op, if `OPX_DUMP` is set.
///
/// The folder appears whole or not at all. It has a .npy file for each array, in which `bf16` is stored as
/// `f32`, and the file `dump.json`, which every later release of opx can read. That has these keys:
///
/// - `format` is "opx-dump", and `version` is 1.
/// - `op` is the op's name, `message` the panic's text, `mode` the panic mode, and `on` the value of
///   `OPX_PANIC_ON`.
/// - `operands` lists the arrays. Each has `name`, `dtype`, `shape`, `strides` and `overwritten`. It has
///   `intended` if its Infs are a mask, and `file` unless it was left out for its size.
/// - `options` holds the attributes that `execute` takes. Each is an object whose one key is its kind:
///   `bool`, `signed`, `unsigned`, `f32`, `f64`, `complex`, `text`, `list`, `dtype`, `condition` or
///   `array`. Floats are stored as text, and a condition as a list in postfix order.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "opx/array.hpp"
#include "opx/error.hpp"

namespace opx {

/// The options of `replay`.
struct ReplayOptions {
  /// The device to run on. If this is unset, the default device is used.
  std::optional<Device> device{};
};

/// What happened when a dump's op ran again.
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
///
/// A random op gets its seed and counter again. Arrays are saved in C or F order, so if an operand was
/// another kind of view, the last bits of the result may differ.
OPX_API Replay replay(const std::filesystem::path& folder, const ReplayOptions& options = {},
                      Site site = Site::here());

}  // namespace opx
