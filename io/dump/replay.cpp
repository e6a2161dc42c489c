#include "opx/replay.hpp"

#include <fmt/format.h>

#include <system_error>

#include "executioner/config/environment.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/op.hpp"
#include "executioner/panic/intended_infs.hpp"
#include "executioner/panic/provenance.hpp"
#include "io/dump/attribute_json.hpp"
#include "io/dump/format.hpp"
#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy.hpp"
#include "support/process/float_mode.hpp"

namespace opx {
namespace {

/// A dump, read whole.
class StoredCall {
 public:
  StoredCall(const std::filesystem::path& folder, Device device, const Site& site)
      : call_{fmt::format("replay(\"{}\")", folder.string()), site}, folder_(folder), device_(device) {
    try {
      read(read_index());
    } catch (const std::system_error& error) {
      call_.refuse(fmt::format("{} can't be read: {}. Name a folder that OPX_DUMP made.", reading_,
                               error.code().message()));
    } catch (const FormatError&) {
      throw;
    } catch (const DeviceError&) {
      throw;
    } catch (const std::exception& error) {
      call_.refuse(fmt::format("{} is cut off or damaged: {}", io::dump_index_name, error.what()));
    }
  }

  /// Runs the op again, and throws `Panic` if it panics.
  [[nodiscard]] std::vector<Array> run() const {
    const ExactModeScope modes(mode_);
    const auto leave = [](const PanicOptions* /*options*/) { replayed_options = nullptr; };
    const std::unique_ptr<const PanicOptions, decltype(leave)> scope(replayed_options = &panic_);
    try {
      std::vector<Array> results = execute(op_, operands_, options_, call_.site);
      synchronize(call_.site);
      return results;
    } catch (const Panic&) {
      throw;
    } catch (const DeviceError&) {
      throw;
    } catch (const Error& error) {
      call_.refuse(fmt::format("its op refuses what is stored: {}", error.what()));
    }
  }

  std::string message;
  std::vector<std::string> overwritten;

 private:
  [[nodiscard]] nlohmann::json read_index() const {
    constexpr std::size_t most_bytes = std::size_t{1} << 20U;
    constexpr int deepest = 16;
    io::InputFile file(folder_ / io::dump_index_name);
    const std::string_view text = file.peek(most_bytes + 1);
    if (text.size() > most_bytes) call_.refuse("dump.json is over 1 MiB, which no dump's is.");
    nlohmann::json index = nlohmann::json::parse(text, [&](int depth, auto /*event*/, const auto& /*value*/) {
      if (depth > deepest) call_.refuse("dump.json nests deeper than any dump's.");
      return true;
    });
    if (!index.is_object() || index.value("format", "") != io::dump_format_name)
      call_.refuse(fmt::format(R"(dump.json has no "format": "{}". Name a folder that OPX_DUMP made.)",
                               io::dump_format_name));
    if (index.at("version") != io::dump_version) {
      call_.refuse(fmt::format("it is of version {}, and this opx reads version {}. Use a newer opx.",
                               index["version"].dump(), io::dump_version));
    }
    return index;
  }

  void read(const nlohmann::json& index) {
    op_ = index.at("op");
    if (find_op(op_) == nullptr)
      call_.refuse(fmt::format(
          "there is no op {}. If it is a host op, call opx::replay from a program that registers it.",
          io::excerpt(op_)));
    message = index.at("message");
    for (const Mode each : {Mode::nan_panic, Mode::inf_panic, Mode::any_panic}) {
      if (index.at("mode") == to_string(each)) mode_ = each;
    }
    if (mode_ == Mode::disabled) call_.refuse("its mode is no panic mode.");
    for (const PanicOn each : {PanicOn::any, PanicOn::new_values}) {
      if (index.at("on") == keyword_of(each)) panic_.on = each;
    }
    for (const nlohmann::json& entry : index.at("operands")) operands_.push_back(read_array(entry));
    for (const auto& [name, value] : index.at("options").items())
      options_[name] = value.contains("array") ? read_array(value["array"]) : io::attribute_from(value);
    // A dump of gelu always has this option, unless it is from a release that had only ND4J's formula.
    if (op_ == "gelu") options_.try_emplace("approximate", Gelu::sigmoid);
  }

  Array read_array(const nlohmann::json& entry) {
    const std::string name = entry.at("name");
    if (!entry.contains("file"))
      call_.refuse(fmt::format("{} wasn't saved, for its size. Dump again with a higher OPX_DUMP_LIMIT.",
                               io::excerpt(name)));
    reading_ = entry["file"];
    if (reading_.find('/') != std::string::npos) call_.refuse("it names a file outside its folder.");
    if (entry.at("overwritten")) overwritten.push_back(name);

    const io::FileCall part{fmt::format("{}, {}", call_.asked, io::excerpt(reading_)), call_.site};
    io::InputFile file(folder_ / reading_);
    if (!file.peek(io::npy_magic.size()).starts_with(io::npy_magic))
      part.refuse("it is no .npy file, or is cut off.");
    const ModeScope unobserved(Mode::disabled);
    Array array = io::read_npy(file, part);
    const DType dtype = io::stored_dtype(entry.at("dtype"));
    if (dtype == DType::bf16 && array.dtype() == DType::f32) array = array.astype(dtype);
    if (array.dtype() != dtype || array.shape() != Dims(entry.at("shape").get<std::vector<std::int64_t>>()))
      part.refuse(fmt::format("it holds {}, which isn't what was dumped.", describe(array)));
    begin_provenance(array, Origin::Kind::entry, "replay", call_.site);
    array = settle(std::move(array), device_, call_.asked, call_.site);
    if (entry.value("intended", false)) declare_infs_intended(array);
    return array;
  }

  io::FileCall call_;
  std::filesystem::path folder_;
  Device device_;
  std::string reading_ = io::dump_index_name;
  std::string op_;
  Mode mode_ = Mode::disabled;
  PanicOptions panic_ = built_in_panic_options();
  std::vector<Array> operands_;
  Attributes options_;
};

}  // namespace

Replay replay(const std::filesystem::path& folder, const ReplayOptions& options, Site site) {
  const DefaultFloatMode float_mode;
  synchronize(site);  // An earlier op's panic must not pass for this one's.
  const StoredCall stored(folder, options.device.value_or(default_device()), site);
  Replay outcome{stored.message, stored.overwritten, {}, {}};
  try {
    outcome.results = stored.run();
  } catch (const Panic& panic) {
    outcome.panic = panic;
  }
  return outcome;
}

}  // namespace opx
