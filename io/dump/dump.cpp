// This file saves the op that panicked, with its operands, for `opx replay`.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "executioner/config/environment.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/panic/panic.hpp"
#include "io/dump/attribute_json.hpp"
#include "io/dump/format.hpp"
#include "opx/io.hpp"
#include "opx/workspace.hpp"
#include "support/atomic_file.hpp"

namespace opx::io {
namespace {

namespace fs = std::filesystem;

/// Replaces unsafe characters, so that a name chosen by the program can't lead out of the folder.
std::string as_file_name(std::string_view name) {
  std::string safe(name.substr(0, 80));
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
  std::ranges::replace_if(
      safe, [&](char letter) { return allowed.find(letter) == std::string_view::npos; }, '_');
  return safe;
}

class DumpWriter {
 public:
  DumpWriter(const PanicEvent& event, fs::path folder)
      : event_(event), folder_(std::move(folder)), bytes_left_(event.options.dump_limit) {}

  void write(const std::string& message) {
    const Observation& observation = event_.observation;
    const Call& call = observation.call;
    nlohmann::json index{{"format", dump_format_name},
                         {"version", dump_version},
                         {"op", call.op->name},
                         {"message", message},
                         {"mode", to_string(observation.mode & Mode::any_panic)},
                         {"on", keyword_of(event_.options.on)},
                         {"operands", nlohmann::json::array()},
                         {"options", nlohmann::json::object()}};
    for (std::size_t place = 0; place < input_slots; ++place) {
      const Array* const array = call.inputs[place].array;
      if (array == nullptr) continue;
      index["operands"].push_back(save_array(call.op->operand_name(place), *array, is_written(*array)));
      if (observation.intended.has(place)) index["operands"].back()["intended"] = true;
    }
    const Attributes options = observation.attributes();
    for (const auto& [name, value] : options) {
      const Array* const array = value.get_if<Array>();
      if (array == nullptr) {
        index["options"][name] = to_json(value);
      } else {
        index["options"][name]["array"] =
            save_array(name, *array, name == "out" ? reads_out(options) : is_written(*array));
        if (name == "out" ? observation.intended.has(IntendedInfs::out_place) : infs_are_intended(*array))
          index["options"][name]["array"]["intended"] = true;
      }
    }
    write_file_atomically(folder_ / dump_index_name,
                          {index.dump(1, ' ', false, nlohmann::json::error_handler_t::replace), "\n"});
  }

  /// Returns what the dump lacks, for the panic's message.
  [[nodiscard]] std::string shortcomings() const {
    std::string text;
    if (!overwritten_.empty())
      text += fmt::format("; the op had overwritten {}", fmt::join(overwritten_, " and "));
    if (!left_out_.empty())
      text += fmt::format("; OPX_DUMP_LIMIT left out {}", fmt::join(left_out_, " and "));
    return text;
  }

 private:
  [[nodiscard]] bool is_written(const Array& array) const {
    const Array* const result = event_.observation.result;
    if (result == nullptr || array.size() == 0) return false;
    const ArrayState& state = state_of(array);
    return state.buffer->device() == state_of(*result).buffer->device() &&
           may_overlap(state, state_of(*result));
  }

  static bool reads_out(const Attributes& options) {
    const auto beta = options.find("beta");
    const Scalar* const number = beta != options.end() ? beta->second.get_if<Scalar>() : nullptr;
    return number != nullptr && to_constant(*number, DType::c128)->as<std::complex<double>>() != 0.0;
  }

  nlohmann::json save_array(const std::string& name, const Array& array, bool overwritten) {
    nlohmann::json entry{{"name", name},
                         {"dtype", to_string(array.dtype())},
                         {"shape", std::vector(array.shape().begin(), array.shape().end())},
                         {"strides", std::vector(array.strides().begin(), array.strides().end())},
                         {"overwritten", overwritten}};
    if (overwritten) overwritten_.push_back(name);
    // .npy has no bf16, and f32 holds each of its values.
    const DType stored = array.dtype() == DType::bf16 ? DType::f32 : array.dtype();
    if (array.size() > bytes_left_ / size_of(stored)) {
      left_out_.push_back(name);
      return entry;
    }
    bytes_left_ -= array.size() * size_of(stored);
    const std::string file = as_file_name(name) + ".npy";
    save(folder_ / file, stored == array.dtype() ? array : array.astype(stored));
    entry["file"] = file;
    return entry;
  }

  const PanicEvent& event_;
  fs::path folder_;
  std::int64_t bytes_left_;
  std::vector<std::string> overwritten_;
  std::vector<std::string> left_out_;
};

/// Operands may be private data, so only the owner can enter the folder that they are written in.
fs::path create_private_folder(const fs::path& parent, const std::string& name) {
  fs::create_directories(parent);
  std::string folder = parent / fmt::format(".{}-XXXXXX", name);
  if (mkdtemp(folder.data()) == nullptr) throw std::system_error(errno, std::generic_category(), parent);
  return folder;
}

/// The files stay private if they are copied out of the folder.
void make_files_private(const fs::path& folder) {
  std::error_code ignored;  // Some file systems have no permissions.
  for (const fs::directory_entry& file : fs::directory_iterator(folder))
    fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write, ignored);
}

/// The folder appears whole or not at all. A failure is told in the message, and never hides the panic.
std::string dump(const PanicEvent& event, const std::string& message) {
  const ModeScope unobserved(Mode::disabled);
  const NoWorkspaceScope unattached;
  const Call& call = event.observation.call;
  const std::string name =
      fmt::format("{}-{}-{}-{}", as_file_name(call.op->name),
                  as_file_name(fs::path(call.site.file).filename().string()), call.site.line, getpid());
  fs::path draft;
  try {
    draft = create_private_folder(event.options.dump, name);
    DumpWriter writer(event, draft);
    writer.write(message);
    make_files_private(draft);
    fs::path folder = event.options.dump / name;
    // In a container, every run has the same process id.
    for (int number = 2; fs::exists(folder); ++number)
      folder = event.options.dump / fmt::format("{}-{}", name, number);
    fs::rename(draft, folder);
    return folder.string() + writer.shortcomings();
  } catch (const std::exception& error) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
    return fmt::format("failed: {}", error.what());
  }
}

[[maybe_unused]] const auto dump_hook = write_dump = dump;

}  // namespace
}  // namespace opx::io
