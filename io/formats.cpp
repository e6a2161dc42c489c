// This file detects a file's format and calls its reader.

#include "io/formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "io/csv/reader.hpp"
#include "io/nd4j/nd4j.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy.hpp"
#include "io/npy/zip.hpp"
#include "io/onnx/onnx.hpp"
#include "io/raw.hpp"
#include "io/safetensors/header.hpp"
#include "io/safetensors/safetensors.hpp"
#include "support/ascii.hpp"

namespace opx::io {
namespace {

constexpr auto format_extensions =
    std::to_array<std::pair<std::string_view, FileFormat>>({{".npy", FileFormat::npy},
                                                            {".npz", FileFormat::npz},
                                                            {".bin", FileFormat::nd4j},
                                                            {".pb", FileFormat::onnx},
                                                            {".csv", FileFormat::csv},
                                                            {".tsv", FileFormat::tsv},
                                                            {".raw", FileFormat::raw},
                                                            {".safetensors", FileFormat::safetensors}});

constexpr int most_layers = 3;

bool is_control_byte(char byte) {
  return static_cast<unsigned char>(byte) < ' ' && (byte < '\t' || byte > '\r');
}

bool is_zip(std::string_view start) {
  return start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06");
}

std::optional<Packer> packer_of(std::string_view start) {
  // The length of a safetensors header may begin with any bytes.
  if (looks_like_safetensors(start)) return std::nullopt;
  if (start.starts_with("\x1F\x8B")) return Packer::gzip;
  if (start.starts_with("\x28\xB5\x2F\xFD")) return Packer::zstd;
  return std::nullopt;
}

FileFormat format_by_content(std::string_view start, const FileName& name, const FileCall& call) {
  if (looks_like_safetensors(start)) return FileFormat::safetensors;
  if (start.starts_with(npy_magic)) return FileFormat::npy;
  if (is_zip(start)) return FileFormat::npz;
  if (looks_like_nd4j(start)) return FileFormat::nd4j;
  // A damaged header, too, may have a length that looks like the start of a pickle.
  if (name.format == FileFormat::safetensors) return FileFormat::safetensors;
  // A pickle's second byte is its protocol.
  if (start.size() > 1 && start[0] == '\x80' && is_control_byte(start[1]))
    call.refuse("the file is a Python pickle, which opx never runs. Save the array with numpy.save.");
  if (name.format == FileFormat::npy || name.format == FileFormat::npz || name.format == FileFormat::onnx)
    return *name.format;
  // These bytes are the keys of a TensorProto's first two fields.
  if (start.starts_with('\x08') || start.starts_with('\x10')) return FileFormat::onnx;
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"))
    call.refuse("the file is UTF-16 or UTF-32 text. Save it as UTF-8.");
  if (std::ranges::any_of(start, is_control_byte)) {
    call.refuse(
        "the file is binary data of no format that opx knows, or UTF-16 text. Convert it to .npy, or to CSV "
        "in UTF-8.");
  }
  return FileFormat::csv;
}

void read_packed(Packer packer, InputFile& file, std::filesystem::path name, Reading& reading) {
  if (reading.depth == 1 && file.knows_size()) reading.limit.earn_all(file.available(std::string_view::npos));
  InputFile contents =
      unpack(packer, file, reading.call,
             [&reading, earns = reading.depth == 1](std::size_t packed, std::size_t unpacked) {
               if (earns) reading.limit.earn(packed);
               reading.limit.spend(unpacked, reading.call);
             });
  if (FileName(name).packer) name.replace_extension();
  read_file(contents, name, reading);
  contents.drain();
}

/// Short cells expand again as they become numbers, and each row has a record. Counting that as the text is
/// unpacked refuses a bomb early.
void charge_for_cells(InputFile& file, Reading& reading) {
  constexpr std::size_t step = std::size_t{1} << 20U;
  for (std::size_t counted = 0;;) {
    const std::string_view text = file.peek(counted + step).substr(counted);
    if (text.empty()) return;
    const auto cells = std::ranges::count_if(
        text, [](char byte) { return byte <= ' ' || byte == ',' || byte == ';' || byte == '|'; });
    reading.limit.spend(static_cast<std::size_t>(cells + std::ranges::count(text, '\n')) * sizeof(double),
                        reading.call);
    counted += text.size();
  }
}

void read_table(InputFile& file, Reading& reading) {
  // A member of an archive reserves its buffer once, rather than at each step.
  if (file.knows_size()) file.peek_all();
  if (reading.depth > 0) charge_for_cells(file, reading);
  reading.offer("", read_csv(file.peek_all(), reading));
}

void read_plain(FileFormat format, InputFile& file, Reading& reading) {
  const FileCall& call = reading.call;
  const LoadOptions& options = reading.options;
  if (format == FileFormat::csv || format == FileFormat::tsv) return read_table(file, reading);
  if (!options.columns.empty())
    call.refuse("only a table of text has named columns. Load it whole, and slice it.");
  if (format == FileFormat::nd4j) return read_nd4j(file, reading);
  if (format == FileFormat::safetensors) return read_safetensors(file, reading);
  if (format == FileFormat::onnx) {
    NamedArray tensor = read_onnx(file.peek_all(), call);
    return reading.offer(reading.container.member.empty() ? std::move(tensor.name) : "",
                         std::move(tensor.array));
  }
  if (format == FileFormat::raw) {
    if (!options.dtype) call.refuse("raw bytes don't say what they are. Give the option dtype.");
    return reading.offer("", read_raw(file, *options.dtype, call));
  }
  if (const std::string_view magic = file.peek(npy_magic.size()); magic != npy_magic) {
    call.refuse(
        fmt::format("a .npy file starts with {}, but this one starts with {}. Save the array again or, if "
                    "the file is a table of text, rename it to .csv.",
                    excerpt(npy_magic), excerpt(magic)));
  }
  read_npy_stream(file, reading);
}

}  // namespace

FileName::FileName(const std::filesystem::path& path) : extension(lower_case(path.extension().string())) {
  if (extension == ".gz" || extension == ".zst") {
    packer = extension == ".gz" ? Packer::gzip : Packer::zstd;
    extension = lower_case(path.stem().extension().string());
  }
  for (const auto& [known, named] : format_extensions) {
    if (extension == known) format = named;
  }
}

void read_file(InputFile& file, const std::filesystem::path& name, Reading& reading) {
  constexpr std::size_t inspected_bytes = 1024;
  const FileCall& call = reading.call;
  const FileName promised(name);
  const std::string_view start = file.peek(inspected_bytes);
  const bool is_told = reading.container.member.empty() && reading.options.format;
  // Raw elements may look like anything.
  const bool is_raw = (is_told ? reading.options.format : promised.format) == FileFormat::raw;
  const std::optional<Packer> packer = is_raw ? promised.packer : packer_of(start);
  if (!packer) {
    if (is_raw) return read_plain(FileFormat::raw, file, reading);
    if (start.empty()) call.refuse("the file is empty. Check that whatever wrote it has finished.");
    const FileFormat format = is_told ? *reading.options.format : format_by_content(start, promised, call);
    if (format != FileFormat::npz) return read_plain(format, file, reading);
  }

  if (++reading.depth > most_layers)
    call.refuse(
        fmt::format("it has more than {} layers of compression. Unpack the outer ones first.", most_layers));
  packer ? read_packed(*packer, file, name, reading) : read_zip(file, reading);
  --reading.depth;
}

}  // namespace opx::io
