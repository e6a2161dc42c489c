// libFuzzer's targets, of which OPX_FUZZ names one. Any input must give a result or an `opx::Error`.

#include <cstdlib>
#include <map>
#include <opx/opx.hpp>
#include <span>
#include <sstream>

namespace {

using Bytes = std::span<const std::byte>;
using opx::FileFormat;

/// It reads every element, and keeps what expands small enough to be quick.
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

/// Archives, gzip and zstd, telling the formats apart, and ND4J's buffer of strings.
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
      {"table", table},
      {"container", container},
      {"report", report}};
  static const char* const name = std::getenv("OPX_FUZZ");
  targets.at(name != nullptr ? name : "container")(std::as_bytes(std::span(data, size)));
  return 0;
}
