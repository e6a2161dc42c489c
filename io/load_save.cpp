// The public functions, which choose a format.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <system_error>

#include "array/state.hpp"
#include "executioner/ancestry.hpp"
#include "executioner/residence.hpp"
#include "io/csv.hpp"
#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "io/npy.hpp"
#include "io/npy_header.hpp"
#include "opx/config.hpp"
#include "opx/io.hpp"
#include "support/ascii.hpp"

namespace opx {
namespace {

struct ForeignFormat {
  std::string_view magic;
  std::string_view problem;
};

constexpr std::string_view wide_text = "the file is UTF-16 or UTF-32 text. Save it as UTF-8.";

constexpr std::array foreign_formats{
    ForeignFormat{"\x1F\x8B", "the file is compressed with gzip. Unpack it with gunzip first."},
    ForeignFormat{"\x28\xB5\x2F\xFD", "the file is compressed with zstd. Unpack it with unzstd first."},
    ForeignFormat{
        "PK\x03\x04",
        "the file is a zip archive. Unzip a .npz and load its .npy files; save a spreadsheet as CSV."},
    ForeignFormat{"\xFF\xFE", wide_text},
    ForeignFormat{"\xFE\xFF", wide_text},
};

constexpr auto foreign_extensions = std::to_array<std::string_view>(
    {".arrow", ".bz2", ".csv",  ".feather", ".gz", ".h5",  ".hdf5", ".json",
     ".mat",   ".npz", ".onnx", ".parquet", ".pb", ".pkl", ".pt",   ".safetensors",
     ".tsv",   ".txt", ".xls",  ".xlsx",    ".xz", ".zip", ".zst"});

std::string extension_of(const std::filesystem::path& path) { return lower_case(path.extension().string()); }

bool is_control_byte(char byte) {
  return static_cast<unsigned char>(byte) < ' ' && (byte < '\t' || byte > '\r');
}

Array read_by_content(const std::filesystem::path& path, const io::FileCall& call) {
  constexpr std::size_t inspected_bytes = 1024;
  io::InputFile file(path);
  const std::string_view start = file.peek(inspected_bytes);
  if (start.empty()) call.refuse("the file is empty. Check that whatever wrote it has finished.");
  if (start.starts_with(io::npy_magic)) return io::read_npy(file, call);

  for (const ForeignFormat& format : foreign_formats) {
    if (start.starts_with(format.magic)) call.refuse(format.problem);
  }
  if (extension_of(path) == ".npy") {
    call.refuse(
        fmt::format("a .npy file starts with {}, but this one starts with {}. Save the array again or, if "
                    "the file is a table of text, rename it to .csv.",
                    io::excerpt(io::npy_magic), io::excerpt(start.substr(0, io::npy_magic.size()))));
  }
  if (std::any_of(start.begin(), start.end(), is_control_byte)) {
    call.refuse("the file is binary data or UTF-16 text. Convert it to .npy, or to CSV in UTF-8.");
  }
  return io::read_csv(file.peek_all(), call);
}

}  // namespace

Array load(const std::filesystem::path& path, Site site) {
  const io::FileCall call{fmt::format("load(\"{}\")", path.string()), site};
  Array x;
  try {
    const ModeScope unpoisoned(Mode::disabled);
    x = read_by_content(path, call);
  } catch (const std::system_error& error) {
    call.refuse(fmt::format("the file can't be read: {}. Check the path and its permissions.",
                            error.code().message()));
  }
  begin_story(x, Origin::Kind::entry, "load", site);
  return settle(std::move(x), default_device(), call.asked, site);
}

void save(const std::filesystem::path& path, const Array& x, Site site) {
  const io::FileCall call{fmt::format("save(\"{}\", {})", path.string(), describe(x)), site};
  const std::string extension = extension_of(path);
  if (std::find(foreign_extensions.begin(), foreign_extensions.end(), extension) !=
      foreign_extensions.end()) {
    call.refuse(fmt::format("the name promises a {} file, but save writes only .npy. End the name in .npy.",
                            extension));
  }
  try {
    io::write_npy(path, x, call);
  } catch (const std::system_error& error) {
    call.refuse(fmt::format("the file can't be written: {}. Check its folder, permissions and free space.",
                            error.code().message()));
  }
}

}  // namespace opx
