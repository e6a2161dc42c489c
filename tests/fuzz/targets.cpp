// OPX_FUZZ chooses one of these libFuzzer targets. Any input must give a result or an `opx::Error`.

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <opx/opx.hpp>
#include <span>
#include <sstream>

namespace {

using Bytes = std::span<const std::byte>;
using opx::FileFormat;

/// Loads the bytes and reads every element. The limit on expansion keeps each run quick.
void load(Bytes bytes, opx::LoadOptions options) {
  options.max_expanded_bytes = 1 << 20;
  try {
    const opx::Array x = opx::from_bytes(bytes, options);
    if (x.size() > 0) std::ostringstream() << x.copy();
  } catch (const opx::FormatError&) {
    return;
  }
}

void table(Bytes bytes) {
  load(bytes, {.format = FileFormat::csv});
  load(bytes, {.columns = {"a", "b"}, .format = FileFormat::csv});
  load(bytes, {.header = true, .format = FileFormat::csv});
}

/// The name is that of a tensor in the seed, tests/formats/arrays-0.2/mixed.safetensors.
void safetensors(Bytes bytes) {
  load(bytes, {.format = FileFormat::safetensors});
  load(bytes, {.name = "layer.weight", .format = FileFormat::safetensors});
}

/// A folder with the operands that the seeds, tests/formats/dump-*/dump.json, name.
struct DumpFolder {
  DumpFolder() {
    std::filesystem::create_directory(path);
    for (const char* name : {"x.npy", "y.npy", "out.npy"})
      opx::save(path / name, opx::array<float>({1, 5, 0}));
  }
  DumpFolder(const DumpFolder&) = delete;
  DumpFolder& operator=(const DumpFolder&) = delete;
  ~DumpFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("opx-fuzz-" + std::to_string(getpid()));
};

/// Takes the bytes for a dump's index, and runs the op that it describes.
void dump(Bytes bytes) {
  static const DumpFolder folder;
  std::ofstream(folder.path / "dump.json", std::ios::binary)
      << std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  try {
    opx::replay(folder.path);
  } catch (const opx::FormatError&) {
    return;
  } catch (const opx::DeviceError&) {
    return;  // The options may ask for another device, or for more memory than there is.
  }
}

/// Covers archives, gzip, zstd, format detection and ND4J's buffer of strings.
void container(Bytes bytes) {
  load(bytes, {});
  load(bytes, {.dtype = opx::DType::utf8, .format = FileFormat::raw});
}

void report(Bytes bytes) {
  try {
    const auto read =
        opx::profiler::Report::from_json({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    std::ostringstream() << read.text() << read.html();
  } catch (const opx::FormatError&) {
    return;
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::map<std::string, void (*)(Bytes)> targets{
      {"npy", [](Bytes bytes) { load(bytes, {.format = FileFormat::npy}); }},
      {"nd4j", [](Bytes bytes) { load(bytes, {.format = FileFormat::nd4j}); }},
      {"onnx", [](Bytes bytes) { load(bytes, {.format = FileFormat::onnx}); }},
      {"safetensors", safetensors},
      {"table", table},
      {"container", container},
      {"report", report},
      {"dump", dump}};
  static const char* const name = std::getenv("OPX_FUZZ");
  targets.at(name != nullptr ? name : "container")(std::as_bytes(std::span(data, size)));
  return 0;
}
