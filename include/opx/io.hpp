#pragma once

// docs/files.md gives each format's support and limits. What can't be read or written is a `FormatError`.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "opx/array.hpp"

namespace opx {

/// `raw` is the elements alone, row-major and little-endian.
enum class FileFormat : std::uint8_t { npy, npz, nd4j, onnx, csv, tsv, raw };

struct NamedArray {
  std::string name;
  Array array;
};

struct LoadOptions {
  /// Which array of a file that has several. Left out, the first.
  std::string name{};
  /// Which columns of a table, by the names in its header, and in what order. Left out, all.
  std::vector<std::string> columns{};
  /// Whether a table's first row is its header. Left out, the text must show it.
  std::optional<bool> header{};
  /// What parts a table's cells. Left out, the text must show it.
  std::optional<char> delimiter{};
  /// What to convert to. For `raw`, what the bytes are.
  std::optional<DType> dtype{};
  /// Left out, the content decides.
  std::optional<FileFormat> format{};
  /// The most that compressed data may expand to. Left out, 64 MiB and 100 times its own size.
  std::optional<std::int64_t> max_expanded_bytes{};
  /// Is told if `dtype` has changed a value. Left out, the log is, at level `warn`.
  std::function<void(const std::string& warning)> on_warning{};
};

struct SaveOptions {
  /// Left out, the name's extension decides; with none that opx knows, `npy`.
  std::optional<FileFormat> format{};
  /// For `nd4j`, any of `codecs()`; for `npz`, "GZIP".
  std::string codec{};
  /// A table's header.
  std::vector<std::string> columns{};
};

OPX_API Array load(const std::filesystem::path& path, const LoadOptions& options = {},
                   Site site = Site::here());
/// In the file's order. Arrays with no name of their own are "arr_0", "arr_1" and so on.
OPX_API std::vector<NamedArray> load_all(const std::filesystem::path& path, const LoadOptions& options = {},
                                         Site site = Site::here());

struct LoadedRows {
  Array rows;
  /// How many the file has.
  std::int64_t total = 0;
};

/// One of so many even shares, from 0, of the rows that `load` would give. The first shares have a row more
/// if some must. Of a plain .npy file it reads no others.
OPX_API LoadedRows load_rows(const std::filesystem::path& path, std::int64_t share, std::int64_t shares,
                             Site site = Site::here());

/// The old file stays whole until the new one is. A name that ends in .gz or .zst has it compressed.
OPX_API void save(const std::filesystem::path& path, const Array& x, const SaveOptions& options = {},
                  Site site = Site::here());
/// Only `npz`, which is its default format, takes more than one.
OPX_API void save_all(const std::filesystem::path& path, const std::vector<NamedArray>& arrays,
                      const SaveOptions& options = {}, Site site = Site::here());

/// What `save` would write.
[[nodiscard]] OPX_API std::vector<std::byte> to_bytes(const Array& x, const SaveOptions& options = {},
                                                      Site site = Site::here());
/// What `load` would make of a file with these bytes. It copies them.
[[nodiscard]] OPX_API Array from_bytes(std::span<const std::byte> bytes, const LoadOptions& options = {},
                                       Site site = Site::here());

}  // namespace opx
