#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <mutex>
#include <utility>

#include "io/codecs/codecs.hpp"
#include "opx/config.hpp"
#include "opx/workspace.hpp"
#include "support/process/float_mode.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

struct CodecRegistry {
  CodecRegistry() {
    for (const Codec& codec : io::built_in_codecs()) by_name.emplace(codec.name, codec);
  }

  std::mutex mutex;
  std::map<std::string, Codec> by_name;
};

const LockedAcrossFork<CodecRegistry> codec_registry_fork_lock;

std::string in_capitals(std::string_view name) {
  std::string capitals(name);
  for (char& letter : capitals)
    letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  return capitals;
}

constinit thread_local const io::FileCall* current_codec_call = nullptr;

class CodecScope {
 public:
  explicit CodecScope(const io::FileCall& call) : outer_(std::exchange(current_codec_call, &call)) {}
  CodecScope(const CodecScope&) = delete;
  CodecScope& operator=(const CodecScope&) = delete;
  ~CodecScope() { current_codec_call = outer_; }

 private:
  ModeScope unobserved_{Mode::disabled};
  NoWorkspaceScope unattached_;
  DefaultFloatMode float_mode_;
  const io::FileCall* outer_;
};

}  // namespace

void register_codec(Codec codec, Site site) {
  const std::string asked = fmt::format("register_codec({})", io::excerpt(codec.name));
  constexpr std::size_t longest_name = 64;
  codec.name = in_capitals(codec.name);
  if (codec.name.empty() || codec.name.size() > longest_name ||
      codec.name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != std::string::npos)
    refuse<ConfigError>(asked, site,
                        fmt::format("that is no name. Use 1 to {} letters, digits and _.", longest_name));
  if (!codec.compress || !codec.decompress)
    refuse<ConfigError>(asked, site, "a function is missing. Give both compress and decompress.");
  auto& registry = process_wide<CodecRegistry>();
  const std::string name = codec.name;
  // Moving a function runs none of the program's code, which might fork or take another lock.
  std::unique_lock lock(registry.mutex);
  const bool is_new = registry.by_name.try_emplace(name, std::move(codec)).second;
  lock.unlock();
  if (!is_new) refuse<ConfigError>(asked, site, "there is a codec of that name. Choose another.");
}

std::vector<std::string> codecs() {
  auto& registry = process_wide<CodecRegistry>();
  const std::lock_guard lock(registry.mutex);
  std::vector<std::string> names;
  names.reserve(registry.by_name.size());
  for (const auto& [name, codec] : registry.by_name) names.push_back(name);
  return names;
}

const Codec* io::find_codec(std::string_view name) {
  auto& registry = process_wide<CodecRegistry>();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.by_name.find(in_capitals(name));
  return found == registry.by_name.end() ? nullptr : &found->second;
}

std::string io::unknown_codec_problem(std::string_view name) {
  return fmt::format("there is no codec {}. The known ones are {}; register_codec adds more.", excerpt(name),
                     fmt::join(codecs(), ", "));
}

const io::FileCall& io::codec_call() { return *current_codec_call; }

std::vector<std::byte> io::run_compress(const Codec& codec, const Array& elements,
                                        const CompressOptions& options, const FileCall& call) {
  const CodecScope scope(call);
  return codec.compress(elements, options);
}

void io::run_decompress(const Codec& codec, std::span<const std::byte> payload, const Array& elements,
                        const FileCall& call) {
  const CodecScope scope(call);
  try {
    codec.decompress(payload, elements);
  } catch (const std::exception& error) {
    if (std::string_view(error.what()).starts_with(call.asked)) throw;
    call.refuse(fmt::format("the codec {} can't decompress it: {}", codec.name, error.what()));
  }
}

}  // namespace opx
