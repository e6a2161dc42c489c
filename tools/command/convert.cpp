#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <stdexcept>

#include "commands.hpp"
#include "opx/arithmetic.hpp"
#include "opx/comparison.hpp"
#include "opx/compression.hpp"
#include "opx/logic.hpp"
#include "opx/reduce.hpp"
#include "progress_bar.hpp"
#include "support/ascii.hpp"
#include "terminal.hpp"
#include "variables.hpp"

namespace opx::command {
namespace {

/// Returns the extension in lower case, ignoring a final .gz or .zst.
std::string format_extension(const std::string& name) {
  const std::filesystem::path path = lower_case(name);
  return (path.extension() == ".gz" || path.extension() == ".zst" ? path.stem() : path).extension();
}

std::int64_t count(const Array& mask) { return count_nonzero(mask).item<std::int64_t>(); }

/// Says how many values the codec changes, or returns "" if it changes none.
std::string codec_loss(const Array& x, const std::string& codec) {
  constexpr std::array lossless{"", "noop", "gzip", "zstd"};
  if (std::ranges::find(lossless, lower_case(codec)) != lossless.end()) return "";
  const Array stored = decompress(compress(x, codec));
  const std::int64_t changed = count(not_equal(x, stored)) - count(logical_and(isnan(x), isnan(stored)));
  if (changed == 0) return "";
  return fmt::format("the codec {} changes {} of the {} value(s).", codec, changed, x.size());
}

/// Converts bf16, which NumPy lacks, to f32. It says so, or returns "" if there is none.
std::string widen_bf16(std::vector<NamedArray>& arrays, const Site& site) {
  std::size_t widened = 0;
  for (NamedArray& each : arrays) {
    if (each.array.dtype() != DType::bf16) continue;
    each.array = each.array.astype(DType::f32, site);
    ++widened;
  }
  return widened == 0 ? "" : fmt::format("NumPy has no bf16, so {} array(s) are written as f32.", widened);
}

/// The text of a table, unpacked if its name says that it is compressed.
std::string text_of(const std::string& file) {
  const Array bytes = load(file, {.dtype = DType::u8, .format = FileFormat::raw});
  const std::vector<std::uint8_t> text = bytes.to_vector<std::uint8_t>();
  return {text.begin(), text.end()};
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::int64_t decimal_points_in(std::string_view text) {
  std::int64_t points = 0;
  for (std::size_t i = 1; i < text.size(); ++i) points += text[i] == '.' && is_digit(text[i - 1]) ? 1 : 0;
  return points;
}

/// Whether a table's values are all integers, and none was written with a decimal point.
bool holds_integers(const Array& values, const TableInfo& table, const std::string& file) {
  // A pipe can't be read again.
  if (!std::filesystem::is_regular_file(file)) return false;
  if (count(greater_equal(values, 0x1p63)) > 0) return false;
  if (count(not_equal(values, values.astype(DType::i64).astype(DType::f64))) > 0) return false;
  // An integer has no negative zero, whose reciprocal is the only -Inf here.
  if (count(match(reciprocal(values), cond::equal(-std::numeric_limits<double>::infinity()))) > 0)
    return false;
  std::int64_t points = decimal_points_in(text_of(file));
  for (const std::string& name : table.columns) points -= decimal_points_in(name);
  return points <= 0;
}

/// The words of a table's text that have a digit. A comma within quotes separates none.
std::vector<std::string_view> numbers_in(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> numbers;
  bool is_quoted = false;
  for (std::size_t start = 0, end = 0; end <= text.size(); ++end) {
    const char letter = end < text.size() ? text[end] : '\n';
    if (letter == '"') is_quoted = !is_quoted;
    if (separators.find(letter) == std::string_view::npos || (letter == ',' && is_quoted)) continue;
    const std::string_view word = text.substr(start, end - start);
    if (std::ranges::any_of(word, is_digit)) numbers.push_back(word);
    start = end + 1;
  }
  return numbers;
}

bool has_more_digits_than_f64(std::string_view number) {
  number = number.substr(0, number.find_first_of("eE"));
  const std::size_t first = number.find_first_of("123456789");
  if (first == std::string_view::npos) return false;
  const std::string_view digits = number.substr(first, number.find_last_of("123456789") + 1 - first);
  return std::ranges::count_if(digits, is_digit) > std::numeric_limits<double>::max_digits10;
}

/// Says what `load` left out of a table without a warning, or returns "".
std::string unreported_loss(const Array& values, const TableInfo& table, const std::string& file) {
  const std::string text = text_of(file);
  const bool may_have_decimal_commas = text.find_first_of(";\t|") != std::string::npos;
  const std::string_view separators = may_have_decimal_commas ? "\r\n ;\t|" : "\r\n ,";
  const std::vector<std::string_view> numbers = numbers_in(text, separators);
  std::int64_t kept = count(isfinite(values.astype(DType::f64)));
  for (const std::string& name : table.columns) kept += std::ssize(numbers_in('"' + name, separators));
  if (std::ssize(numbers) > kept) return "the row numbers aren't carried over.";
  const bool is_exact = values.dtype() == DType::i64 || values.dtype() == DType::u64;
  if (!is_exact && std::ranges::any_of(numbers, has_more_digits_than_f64))
    return "a number has more digits than f64 keeps.";
  return "";
}

}  // namespace

int convert_file(const std::string& input, const std::string& output, LoadOptions reading,
                 SaveOptions writing) {
  ignore_variables({"OPX_THREADS"});
  constexpr std::array known{".npy", ".npz", ".bin", ".pb", ".csv", ".tsv", ".raw", ".safetensors"};
  const std::string extension = format_extension(output);
  if (std::ranges::find(known, extension) == known.end())
    throw std::invalid_argument(
        "end the output's name in .npy, .npz, .bin, .pb, .csv, .tsv, .raw or .safetensors.");

  const Site site{"opx convert", 0, ""};
  std::optional<TableInfo> table;
  std::vector<std::string> losses;
  const auto note = [&](const std::string& loss) {
    if (!loss.empty()) losses.push_back(loss);
  };
  reading.on_warning = note;
  reading.on_table = [&](const TableInfo& read) { table = read; };
  ProgressBar bar;
  bar.show("reading", input);
  std::vector<NamedArray> arrays = load_all(input, reading, site);
  for (auto& [name, array] : arrays) {
    if (name == "arr_0" && arrays.size() == 1) name.clear();  // `load_all` generated this name.
    // ONNX's names often start with a slash, and an archive's mustn't.
    if (extension == ".npz") name.erase(0, name.find_first_not_of('/'));
  }
  if (extension == ".npy" || extension == ".npz") note(widen_bf16(arrays, site));
  if (table && (extension == ".csv" || extension == ".tsv")) {
    writing.columns = table->columns;
    Array& values = arrays.front().array;
    if (!reading.dtype && values.dtype() == DType::f64 && holds_integers(values, *table, input))
      values = values.astype(DType::i64);
    if (table->skipped_lines > 0)
      note(fmt::format("{} line(s) of titles or comments aren't carried over.", table->skipped_lines));
  }
  if (extension == ".bin" && arrays.size() == 1) note(codec_loss(arrays.front().array, writing.codec));

  if (std::error_code missing; std::filesystem::equivalent(input, output, missing)) {
    if (!reading.name.empty() || !reading.columns.empty()) note("what isn't picked is left out.");
    if (table && writing.columns != table->columns) note("the header isn't carried over.");
    if (table && losses.empty() && reading.dtype != DType::utf8)
      note(unreported_loss(arrays.front().array, *table, input));
    if (!losses.empty()) {
      throw std::invalid_argument(
          "the output would replace the input, and may lose part of it, so write to another file: " +
          losses.front());
    }
  }
  bar.show("writing", output);
  save_all(output, arrays, writing, site);
  bar.hide();
  for (const std::string& loss : losses) complain("warning: " + loss);
  return fine;
}

}  // namespace opx::command
