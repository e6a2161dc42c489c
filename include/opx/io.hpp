#pragma once

/// @file
/// Loading and saving arrays. A file that can't be read, understood or written is a `FormatError`. A dtype
/// that the format can't store is a `DTypeError`. `FileFormat` has the rules of each format.
///
/// **How a table is read.** The result is a matrix in C order, even of one row or one column. An integer
/// `dtype` keeps every digit. A number with a fraction or an exponent is a float, and becomes the nearest
/// `f64`. So does one with a decimal mark whose digits are the fewest that identify an `f64`, such as
/// `100000000000000000000000.0`. Any other whole number that `f64` would round needs a `dtype`, even with
/// `.0` after it. The program's locale plays no part.
///
/// - The text is UTF-8, with or without a byte-order mark. Lines end in LF, CRLF or CR. UTF-16 is refused.
/// - Numbers look like `-1.5`, `+2e-3`, `inf` or `nan`, with or without quotes and spaces. `1,5` is a number
///   too, if it is quoted or the delimiter isn't a comma.
/// - An empty cell, `NA`, `N/A`, `n/a`, `#N/A`, `<NA>`, `NULL`, `null` and `None` become NaN.
/// - A quote inside a cell is doubled. The backslash that R's `write.table` puts there stays in the text.
/// - A row has at most 1,048,576 empty cells.
///
/// **What is skipped in a table.**
///
/// - Blank lines are skipped anywhere. So are comments, which start with `#` and a space.
/// - Up to 1000 rows of titles are skipped above the numbers. Such a row must have a name and no number, or
///   it might be faulty data. The exceptions are a title such as `Year,2024` above a header, and
///   scikit-learn's first line (`178,13,class_0,...`) if its counts match the table.
/// - One row of units under the header is skipped with a warning. So are rows of empty cells below the table,
///   or above a table that has no header.
/// - Columns with neither a name nor a value are skipped at the right edge and, under a header, at the left.
/// - A first column with no name that counts from 0 or 1 is skipped, since pandas and R number rows that way.
///
/// **How a table's header is found.** It is the first row of text that is as wide as the numbers. Rows of
/// settings, such as `Device,XY`, need a blank line between them and the header. With no such row, a comment
/// right above the numbers is the header if it has a name for each column, as in `# a,b,c` from
/// `numpy.savetxt`.
///
/// A first row of numbers is data, unless it may be a header, in which case the option `header` is needed.
/// That is so for `0,1,2`, for years above fractions, for a scale such as `400,450,500` above fractions that
/// are far from it, for the only row in quotes, and for a row whose first cell is empty and has row numbers
/// below it. Years above integers are read as data with a warning, since `save` writes integers that way.
///
/// With no header, `1,5` is two columns, row numbers are a column, and a last column that is wholly empty is
/// taken for a trailing delimiter. Rows that are all like `12,500` or `120,200,150` may each be one number,
/// so they need the option `delimiter`. If the file has nothing but digits, minus signs, commas and LF,
/// `save` may have written it, and they load with a warning.
///
/// **How an array is printed.** `operator<<` writes lines of 75 columns, and reads only the elements that it
/// shows. The notation turns scientific if a magnitude other than 0 is below 1e-4, or if the largest is over
/// 1000 times the smallest. It also does if one reaches 1e8 in `f64`, 1e6 in `f32`, 1e3 in `f16` or 1e2 in
/// `bf16`. An array of rank 0 prints as a scalar, with all its digits.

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

/// The formats that opx reads and writes.
enum class FileFormat : std::uint8_t {
  /// NumPy's .npy file, of any dtype but `bf16`. opx reads versions 1.0, 2.0 and 3.0, also as Python 2 wrote
  /// them, in either byte order and with a header of up to 65,535 bytes. It writes 1.0, little-endian. C and
  /// F order are kept both ways, and any other view is saved in C order.
  ///
  /// Objects, structured records, dates and long double are refused. Text is read from `U`, and from `S` if
  /// that is UTF-8, and is written as `U`. A string that ends in a zero byte can't be saved, since NumPy
  /// would drop the byte. Arrays that lie back to back, from repeated calls of `numpy.save` on one open file,
  /// are named `arr_0`, `arr_1` and so on. Other bytes after an array are refused.
  npy,
  /// NumPy's .npz file, which is a zip of .npy files. It is written stored, or deflated with the codec
  /// "GZIP". Checksums are tested, and archives that lie end to end are refused.
  ///
  /// Members that end in .csv, .tsv, .pb, .safetensors or .npz are read too, also if they are compressed. So
  /// is any that starts as a .npy file or an ND4J stream does. A warning names the rest. The arrays inside a
  /// member have names such as `inner/w`.
  npz,
  /// The .bin stream of ND4J's `Nd4j.write` and `saveBinary`. opx writes the current generation,
  /// `MIXED_DATA_TYPES`. It also reads `HEAP`, `DIRECT`, `JAVACPP`, `LONG_SHAPE` and the layout of 0.4-rc3.8.
  /// The strides give the layout. Old scalars and vectors keep their two axes, and an empty array of rank 0
  /// gets the shape `[0]`. Complex numbers are refused, and so is text, which ND4J leaves out of the stream.
  ///
  /// Records may be compressed by any codec. Those from before 1.0.0-beta4 don't state their type, and are
  /// taken for floats. Arrays that lie back to back are named `arr_0`, `arr_1` and so on. A `DataSet` gives
  /// `features`, `labels`, `features_mask` and `labels_mask`, and its metadata is skipped with a warning. The
  /// zip of a DL4J model gives `coefficients` and `updaterState`.
  ///
  /// Uncompressed `f16`, `f32` and `f64` streams of `JAVACPP`, `LONG_SHAPE` and `MIXED_DATA_TYPES` are tested
  /// on files that ND4J wrote. The rest is tested only on streams built from the format's description. ND4J
  /// itself hasn't been run on what opx writes.
  nd4j,
  /// A .pb file of one ONNX `TensorProto`, of less than 2 GiB. opx reads `data_type` 1 to 16, from `raw_data`
  /// or the typed fields. It writes `raw_data` or `string_data`, and the name that `save_all` is given. Whole
  /// models, several tensors, external data, segments, 8-bit floats and narrower types are refused.
  onnx,
  /// A table of text. A matrix is saved by rows, and a vector as a column. Floats get the fewest digits that
  /// identify them, or `nan` and `inf`. A first row of `0,1,2` starts with `+`, so that it isn't taken for a
  /// header. Arrays that are text, complex, empty or of more than 2 axes can't be saved.
  csv,
  /// The same as `csv`, but saved with tabs.
  tsv,
  /// The elements alone, row-major and little-endian. Loading needs the option `dtype`, and gives a vector.
  /// Text is stored as in ND4J's buffer: n strings have n + 1 offsets of 64 bits, and then their UTF-8.
  raw,
  /// Hugging Face's .safetensors file, of any dtype but `c128` and `utf8`. `load_all` follows the header's
  /// order. `save_all` lists the arrays in the order given, and stores them in C order, aligned, with the
  /// widest elements first. A name is any UTF-8 but `__metadata__`, and `save` calls its array `arr_0`.
  ///
  /// `load` with a `name` reads only that tensor; from a pipe or compressed data, the others are read and
  /// dropped. A tensor may lie at any offset, and in a `bool` tensor any byte but 0 is true. Floats of 8 bits
  /// or fewer and unknown types are refused by name, and `load` still gives the other tensors. `__metadata__`
  /// is skipped, with a warning if no `name` was given and it has more than `"format": "pt"`, which is all
  /// that opx writes there. `model.safetensors.index.json` isn't read.
  ///
  /// The header may have 100,000,000 bytes and 16 levels, and is checked before any tensor is allocated.
  /// Repeated names are refused. So are offsets that overlap, leave a gap, disagree with the shape, or don't
  /// end where the file does; a stream's end is checked when it is reached. A Git LFS pointer or a web page
  /// that was saved under a model's name gets an error that says so.
  ///
  /// Tensors of 64 KiB to 16 MiB share blocks of up to 48 MiB, whose huge pages make loading faster.
  safetensors
};

/// An array of a file, with its name there.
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
  /// the nearest names. A name that several arrays have is a `FormatError` too.
  [[nodiscard]] OPX_API Array at(std::string_view name, Site site = Site::here()) const;
  /// Returns `at(name)`.
  [[nodiscard]] Array operator[](detail::NameAt name) const { return at(name.name, name.site); }
  /// Returns whether an array has this name.
  [[nodiscard]] OPX_API bool contains(std::string_view name) const;
};

/// What a table's file holds besides its values.
struct TableInfo {
  /// The name of each column that was read. Empty if the table has no header.
  std::vector<std::string> columns{};
  /// How many lines of titles and comments were skipped.
  std::size_t skipped_lines = 0;
};

/// The options of `load`, `load_all` and `from_bytes`.
struct LoadOptions {
  /// The array to load from a file that has several. Without a name, `load` refuses such a file. The
  /// error for a wrong name lists the right ones or, if there are more than 10, the nearest.
  std::string name{};
  /// The columns of a table to load, in order, by the names in its header. The default is all of them.
  ///
  /// The header is then the first row that has these names, and all above it is skipped. A name may be in
  /// another letter case if only one column fits it. Names that are numbers must be in the first row. Every
  /// row must have as many cells as the header, and a line that starts with `# ` and has that many is a row.
  /// With the dtype `utf8`, the result holds the cells' text without the spaces around it, and a row of units
  /// is skipped only if it is empty in these columns. Picking columns and reading text both need a header.
  std::vector<std::string> columns{};
  /// Whether a table's first row is its header. If this is unset, the text must make it clear. With `true`,
  /// the names may be numbers, and a column with no name must be empty or count the rows.
  std::optional<bool> header{};
  /// The character between a table's cells: a comma, a semicolon, a tab, `|`, or a space for any run of
  /// spaces. By default, it is whichever of these splits the first lines into numbers.
  std::optional<char> delimiter{};
  /// The dtype to convert to. Floats may round, with a warning. Any other change of a value is refused with
  /// its place, such as 300, -5, 1.5 or NaN as `u8`, or 1e6 as `f16`. For `raw`, it is the dtype of the
  /// stored bytes. A table is `f64` by default.
  std::optional<DType> dtype{};
  /// By default, the format is detected from the content. A file whose name ends in .npy, .npz, .safetensors
  /// or .pb is never taken for a table. One whose name ends in .raw is `raw`, whatever it holds.
  std::optional<FileFormat> format{};
  /// The most that compressed data may expand to. The default is 2 GiB plus 100 times its own size. Raise it
  /// for an array of over 2 GiB that is nearly all zeros. A compressed table counts both its text and its
  /// numbers. There may be at most 3 layers of compression.
  std::optional<std::int64_t> max_expanded_bytes{};
  /// Receives warnings about rounded values and skipped parts of the file. By default, they go to the log at
  /// level `warn`.
  std::function<void(const std::string& warning)> on_warning{};
  /// Is called for each table that was read.
  std::function<void(const TableInfo& table)> on_table{};
};

/// The options of `save`, `save_all` and `to_bytes`.
struct SaveOptions {
  /// By default, the name's extension decides. With none that opx knows, the format is `npy`, and no
  /// extension is added. A name that promises another format, such as .txt or .parquet, is refused.
  std::optional<FileFormat> format{};
  /// The codec may be any of `codecs()` for `nd4j`, and "GZIP" for `npz`.
  std::string codec{};
  /// A table's header. An empty first name is refused, and so is one that a spreadsheet would run as a
  /// formula. If a name is a number, load the table with `.header = true`.
  std::vector<std::string> columns{};
};

/// Loads the file's only array, or the one that `name` picks. The path may be a pipe, and gzip and zstd are
/// unpacked. The array is on the default device, outside any workspace, and has at most 32 axes. Loading
/// never panics.
///
/// A .npy or .safetensors file, a member of a .npz and an uncompressed .bin file are read straight into the
/// array. Through a pipe, gzip or zstd they take up to three times its size, and a .pb file takes twice. A
/// table takes memory for its whole text, and for two to three times the result.
OPX_API Array load(const std::filesystem::path& path, const LoadOptions& options = {},
                   Site site = Site::here());
/// Loads all arrays, in the file's order. Arrays with no name of their own are "arr_0", "arr_1" and so on.
OPX_API NamedArrays load_all(const std::filesystem::path& path, const LoadOptions& options = {},
                             Site site = Site::here());

/// The result of `load_rows`.
struct LoadedRows {
  /// The part that was asked for.
  Array rows;
  /// The number of rows in the whole file.
  std::int64_t total = 0;
};

/// Splits the rows that `load` would give into `shares` even parts, and loads part `share`, counted from 0.
/// The first parts take any extra rows. From an uncompressed .npy file of one array, it reads only that part.
/// Text and arrays of rank 0 are refused.
OPX_API LoadedRows load_rows(const std::filesystem::path& path, std::int64_t share, std::int64_t shares,
                             Site site = Site::here());

/// Replaces the file atomically. A name that ends in .gz or .zst has it compressed.
///
/// The new file is written beside the old one, flushed to the disk and renamed. It keeps the old one's
/// permissions, and until then only its owner can read it. A killed process may leave it behind, as
/// `.opx-PID-N.tmp`. Saving to a link writes the link's target, even if that doesn't exist yet. A pipe or a
/// device file is written directly.
OPX_API void save(const std::filesystem::path& path, const Array& x, const SaveOptions& options = {},
                  Site site = Site::here());
/// Saves named arrays. Only `npz`, which is the default format here, and `safetensors` take more than one. An
/// empty name becomes `arr_` and the array's position, and a repeated name is refused.
OPX_API void save_all(const std::filesystem::path& path, const std::vector<NamedArray>& arrays,
                      const SaveOptions& options = {}, Site site = Site::here());

/// Returns the bytes that `save` would write.
[[nodiscard]] OPX_API std::vector<std::byte> to_bytes(const Array& x, const SaveOptions& options = {},
                                                      Site site = Site::here());
/// Loads an array from a file's bytes, as `load` would. It copies them.
[[nodiscard]] OPX_API Array from_bytes(std::span<const std::byte> bytes, const LoadOptions& options = {},
                                       Site site = Site::here());

}  // namespace opx
