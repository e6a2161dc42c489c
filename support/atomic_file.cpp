#include "support/atomic_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace opx {
namespace {

namespace fs = std::filesystem;

void write_parts(const fs::path& path, const std::vector<std::string_view>& parts, Outlasts outlasts) {
  std::FILE* const file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) throw std::system_error(errno, std::generic_category());
  int error = 0;
  for (const std::string_view part : parts) {
    if (error == 0 && !part.empty() && std::fwrite(part.data(), 1, part.size(), file) != part.size())
      error = errno;
  }
  if (error == 0 && outlasts == Outlasts::machine && (std::fflush(file) != 0 || fdatasync(fileno(file)) != 0))
    error = errno;
  if (std::fclose(file) != 0 && error == 0) error = errno;
  if (error != 0) throw std::system_error(error, std::generic_category());
}

}  // namespace

void write_file_atomically(const fs::path& path, const std::vector<std::string_view>& parts,
                           Outlasts outlasts) {
  const fs::file_status old = fs::status(path);
  // Renaming would replace a pipe or a device rather than write to it.
  if (fs::exists(old) && !fs::is_regular_file(old)) return write_parts(path, parts, Outlasts::process);
  if (fs::exists(old) && access(path.c_str(), W_OK) != 0)
    throw std::system_error(errno, std::generic_category());

  static std::atomic<unsigned> serial{0};
  const fs::path target = fs::weakly_canonical(path);  // Writes through a link, and keeps it.
  const fs::path draft = target.parent_path() / fmt::format(".opx-{}-{}.tmp", getpid(), serial++);
  try {
    // Only a file that was there has anything to lose.
    write_parts(draft, parts, fs::exists(old) ? outlasts : Outlasts::process);
    if (fs::exists(old)) fs::permissions(draft, old.permissions());
    fs::rename(draft, target);
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace opx
