#include "models.hpp"

#include <unistd.h>

#include <map>
#include <string>

#include "child.hpp"

namespace bench {
namespace {

/// Returns nothing if the script fails. It has then said why on stderr.
std::string download(const std::string& name) try {
  constexpr const char* script = OPX_SOURCE_FOLDER "/examples/download.sh";
  return Child([&] { execl(script, script, name.c_str(), OPX_SOURCE_FOLDER "/build/models", nullptr); })
      .receive();
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace

std::filesystem::path model_folder(std::string_view name) {
  static std::map<std::string, std::string> folders;
  const auto [found, is_new] = folders.try_emplace(std::string(name));
  if (is_new) found->second = download(found->first);
  if (found->second.empty()) throw MissingModel("the model '" + found->first + "' couldn't be downloaded");
  return found->second;
}

}  // namespace bench
