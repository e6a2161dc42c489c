// `load` and its kin.

#include <fmt/core.h>

#include <system_error>

#include "array/elements/convert.hpp"
#include "array/refusal.hpp"
#include "array/state.hpp"
#include "executioner/ancestry.hpp"
#include "executioner/config/log.hpp"
#include "executioner/device/residence.hpp"
#include "io/elements.hpp"
#include "io/reading.hpp"
#include "opx/config.hpp"
#include "opx/workspace.hpp"
#include "support/process/float_mode.hpp"

namespace opx {
namespace {

/// It holds every value of every dtype.
std::complex<long double> exact_value(const char* element, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T /*type*/) -> std::complex<long double> {
    const T value = *reinterpret_cast<const T*>(element);
    if constexpr (Half<T>) {
      return convert<float>(value);
    } else {
      return std::complex<long double>(value);
    }
  });
}

/// Both are dense in the same order.
std::int64_t count_changed(const Array& before, const Array& after) {
  const DefaultFloatMode float_mode;
  const auto same = [](long double x, long double y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  const char* const old_bytes = io::memory_of(before);
  const char* const new_bytes = io::memory_of(after);
  const DType old_dtype = before.dtype();
  const DType new_dtype = after.dtype();
  std::int64_t changed = 0;
  for (std::int64_t i = before.size(); i-- > 0;) {
    const auto x = exact_value(old_bytes + i * size_of(old_dtype), old_dtype);
    const auto y = exact_value(new_bytes + i * size_of(new_dtype), new_dtype);
    changed += same(x.real(), y.real()) && same(x.imag(), y.imag()) ? 0 : 1;
  }
  return changed;
}

/// Gives a warning, or nothing.
std::string convert_loaded(NamedArray& loaded, DType dtype, const io::FileCall& call) {
  const DType stored = loaded.array.dtype();
  if (stored == dtype) return "";
  if (stored == DType::utf8 || dtype == DType::utf8) {
    refuse<DTypeError>(
        call.asked, call.site,
        fmt::format("it holds {}, and text and numbers don't convert. Leave out dtype.", to_string(stored)));
  }
  const Array before = io::dense_on_host(loaded.array, call);
  loaded.array = before.astype(dtype, call.site);
  const std::int64_t changed = count_changed(before, loaded.array);
  if (changed == 0) return "";
  return fmt::format("{} at {}: reading {} as {} changes {} of the {} value(s) of {}.", call.asked,
                     to_string(call.site), to_string(stored), to_string(dtype), changed, before.size(),
                     io::excerpt(loaded.name));
}

template <class Open>
std::vector<NamedArray> load_arrays(const io::FileCall& call, const Open& open,
                                    const std::filesystem::path& name, const LoadOptions& options,
                                    bool wants_all) {
  if (options.max_expanded_bytes.value_or(0) < 0)
    refuse<ConfigError>(call.asked, call.site, "max_expanded_bytes is negative. Give 0 or more.");
  const NoWorkspaceScope unattached;
  std::vector<NamedArray> arrays;
  std::vector<std::string> warnings;
  try {
    const ModeScope unobserved(Mode::disabled);
    io::InputFile file = open();
    io::Reading reading(call, options, wants_all);
    io::read_file(file, name, reading);
    arrays = std::move(reading).finish();
    for (NamedArray& loaded : arrays)
      warnings.push_back(convert_loaded(loaded, options.dtype.value_or(loaded.array.dtype()), call));
  } catch (const std::system_error& error) {
    call.refuse(fmt::format("the file can't be read: {}. Check the path and its permissions.",
                            error.code().message()));
  } catch (const std::bad_alloc&) {
    call.refuse("there isn't enough memory to read it. Free other arrays, or split the file.");
  }
  for (const std::string& warning : warnings) {
    if (!warning.empty()) options.on_warning ? options.on_warning(warning) : log_warning(warning);
  }
  for (auto& [array_name, array] : arrays) {
    if (array.dtype() == DType::utf8) continue;
    begin_story(array, Origin::Kind::entry, "load", call.site);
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

std::vector<NamedArray> load_all(const std::filesystem::path& path, const LoadOptions& options, Site site) {
  return load_file(path, options, true, site);
}

Array from_bytes(std::span<const std::byte> bytes, const LoadOptions& options, Site site) {
  const io::FileCall call{fmt::format("from_bytes({} bytes)", bytes.size()), site};
  return load_arrays(
             call, [&] { return io::InputFile::of_bytes(io::as_text(bytes)); }, {}, options, false)
      .front()
      .array;
}

}  // namespace opx
