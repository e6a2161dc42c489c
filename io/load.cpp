#include <fmt/format.h>

#include <system_error>

#include "array/state.hpp"
#include "executioner/config/log.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/panic/provenance.hpp"
#include "io/conversion.hpp"
#include "io/elements.hpp"
#include "io/reading.hpp"
#include "opx/config.hpp"
#include "opx/workspace.hpp"
#include "profiler/record.hpp"
#include "support/process/float_mode.hpp"

namespace opx {
namespace {

template <class Open>
std::vector<NamedArray> load_arrays(const io::FileCall& call, const Open& open,
                                    const std::filesystem::path& name, const LoadOptions& options,
                                    bool wants_all) {
  if (options.max_expanded_bytes.value_or(0) < 0)
    call.refuse<ConfigError>("max_expanded_bytes is negative. Give 0 or more.");
  const NoWorkspaceScope unattached;
  std::vector<NamedArray> arrays;
  io::Reading reading(call, options, wants_all);
  try {
    const ModeScope unobserved(Mode::disabled);
    const DefaultFloatMode float_mode;
    io::InputFile file = open();
    io::read_file(file, name, reading);
    arrays = reading.take_arrays();
    for (NamedArray& loaded : arrays)
      io::convert_loaded(loaded, options.dtype.value_or(loaded.array.dtype()), reading);
  } catch (const std::system_error& error) {
    call.refuse(fmt::format("the file can't be read: {}. Check the path and its permissions.",
                            error.code().message()));
  } catch (const std::bad_alloc&) {
    call.refuse("there isn't enough memory to read it. Free other arrays, or split the file.");
  }
  for (const std::string& warning : reading.warnings)
    options.on_warning ? options.on_warning(warning) : log_warning(warning);
  for (const TableInfo& table : reading.tables) {
    if (options.on_table) options.on_table(table);
  }
  for (auto& [array_name, array] : arrays) {
    if (array.dtype() == DType::utf8) continue;
    // No mode was on while the file was read, so the profile hasn't counted this memory yet.
    Buffer& buffer = *state_of(array).buffer;
    if (records(mode())) buffer.account(buffer.bytes(), &profiler::memory_gauge(array.device()));
    begin_provenance(array, Origin::Kind::entry, "load", call.site);
    array = settle(std::move(array), default_device(), call.asked, call.site);
  }
  return arrays;
}

std::vector<NamedArray> load_file(const std::filesystem::path& path, const LoadOptions& options,
                                  bool wants_all, const Site& site) {
  const io::FileCall call{fmt::format("{}(\"{}\")", wants_all ? "load_all" : "load", path.string()), site};
  return load_arrays(
      call, [&] { return io::InputFile(path); }, path, options, wants_all);
}

}  // namespace

Array load(const std::filesystem::path& path, const LoadOptions& options, Site site) {
  return load_file(path, options, false, site).front().array;
}

NamedArrays load_all(const std::filesystem::path& path, const LoadOptions& options, Site site) {
  return NamedArrays(load_file(path, options, true, site));
}

Array from_bytes(std::span<const std::byte> bytes, const LoadOptions& options, Site site) {
  const io::FileCall call{fmt::format("from_bytes({} bytes)", bytes.size()), site};
  return load_arrays(
             call, [&] { return io::InputFile::of_bytes(io::as_text(bytes)); }, {}, options, false)
      .front()
      .array;
}

}  // namespace opx
