#include "support/lasting_text.hpp"

#include <mutex>
#include <set>
#include <string>
#include <unordered_map>

#include "support/process/lifetime.hpp"

namespace opx {
namespace {

struct LastingTexts {
  std::mutex mutex;
  std::set<std::string> all;
};

const LockedAcrossFork<LastingTexts> lasting_texts_fork_lock;

struct KnownTexts {
  std::unordered_map<const char*, const char*> copies;
};

}  // namespace

const char* lasting_text(const char* literal) {
  const char*& copy = PerThread<KnownTexts>::get().copies[literal];
  if (copy != nullptr) return copy;
  auto& texts = process_wide<LastingTexts>();
  const std::lock_guard lock(texts.mutex);
  return copy = texts.all.emplace(literal).first->c_str();
}

}  // namespace opx
