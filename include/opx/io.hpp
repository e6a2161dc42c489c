#pragma once

// docs/files.md gives each format's support and limits. What can't be read or written is a `FormatError`.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opx/array.hpp"

namespace opx {

/// `raw` is the elements alone, row-major and little-endian.
enum class FileFormat : std::uint8_t { npy, npz, nd4j, onnx, csv, tsv, raw, safetensors };

struct NamedArray {
  std::string name;
  Array array;
};

namespace detail {

/// An operator can't take a default argument, so its name notes the call site.
struct NameAt {
  template <std::convertible_to<std::string_view> Text>
  NameAt(const Text& text, Site where = Site::here()) : name(text), site(where) {}

  std::string_view name;
  Site site;
};

}  // namespace detail

/// A vector of named arrays that can also be searched by name: `weights["layer.bias"]`.
class NamedArrays : public std::vector<NamedArray> {
 public:
  using vector::vector;
  explicit NamedArrays(std::vector<NamedArray> arrays) : vector(std::move(arrays)) {}
  NamedArrays() = default;

  using vector::at;
  using vector::operator=;
  using vector::operator[];

  /// Returns the array of this name, without copying its elements. If there is none, a `FormatError` gives
  /// the nearest names.
  [[nodiscard]] OPX_API Array at(std::string_view name, Site site = Site::here()) const;
  [[nodiscard]] Array operator[](detail::NameAt name) const { return at(name.name, name.site); }
  [[nodiscard]] OPX_API bool contains(std::string_view name) const;
};

/// What a table's file holds besides its values.
struct TableInfo {
  /// The name of each column that was read. Empty if the table has no header.
  std::vector<std::string> columns{};
  /// How many lines of titles and comments were skipped.
  std::size_t skipped_lines = 0;
};

struct LoadOptions {
  /// The array to load from a file that has several. Without a name, `load` refuses such a file.
  std::string name{};
  /// The columns of a table to load, in order, by the names in its header. The default is all of them.
  std::vector<std::string> columns{};
  /// Whether a table's first row is its header. If this is unset, the text must make it clear.
  std::optional<bool> header{};
  /// The character between a table's cells. If this is unset, the text must make it clear.
  std::optional<char> delimiter{};
  /// The dtype to convert to. Floats may round; any other change of a value is refused. For `raw`, it is the
  /// dtype of the stored bytes.
  std::optional<DType> dtype{};
  /// By default, the format is detected from the content.
  std::optional<FileFormat> format{};
  /// The most that compressed data may expand to. The default is 2 GiB plus 100 times its own size.
  std::optional<std::int64_t> max_expanded_bytes{};
  /// Receives warnings about rounded values and skipped parts of the file. By default, they go to the log at
  /// level `warn`.
  std::function<void(const std::string& warning)> on_warning{};
  /// Is called for each table that was read.
  std::function<void(const TableInfo& table)> on_table{};
};

struct SaveOptions {
  /// By default, the name's extension decides; with none that opx knows, the format is `npy`.
  std::optional<FileFormat> format{};
  /// The codec may be any of `codecs()` for `nd4j`, and "GZIP" for `npz`.
  std::string codec{};
  /// A table's header.
  std::vector<std::string> columns{};
};

/// Loads the file's only array, or the one that `name` picks.
OPX_API Array load(const std::filesystem::path& path, const LoadOptions& options = {},
                   Site site = Site::here());
/// Loads all arrays, in the file's order. Arrays with no name of their own are "arr_0", "arr_1" and so on.
OPX_API NamedArrays load_all(const std::filesystem::path& path, const LoadOptions& options = {},
                             Site site = Site::here());

struct LoadedRows {
  Array rows;
  /// The number of rows in the whole file.
  std::int64_t total = 0;
};

/// Splits the rows that `load` would give into `shares` even parts, and loads part `share`, counted from 0.
/// The first parts take any extra rows. From a plain .npy file, it reads only that part.
OPX_API LoadedRows load_rows(const std::filesystem::path& path, std::int64_t share, std::int64_t shares,
                             Site site = Site::here());

/// Replaces the file atomically. A name that ends in .gz or .zst has it compressed.
OPX_API void save(const std::filesystem::path& path, const Array& x, const SaveOptions& options = {},
                  Site site = Site::here());
/// Saves named arrays. Only `npz`, which is the default format here, and `safetensors` take more than one.
OPX_API void save_all(const std::filesystem::path& path, const std::vector<NamedArray>& arrays,
                      const SaveOptions& options = {}, Site site = Site::here());

/// Returns the bytes that `save` would write.
[[nodiscard]] OPX_API std::vector<std::byte> to_bytes(const Array& x, const SaveOptions& options = {},
                                                      Site site = Site::here());
/// Loads an array from a file's bytes, as `load` would. It copies them.
[[nodiscard]] OPX_API Array from_bytes(std::span<const std::byte> bytes, const LoadOptions& options = {},
                                       Site site = Site::here());

}  // namespace opx
