#include "support/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "support/file_progress.hpp"

namespace opx {
namespace {

namespace fs = std::filesystem;

constexpr mode_t owner_only = 0600;
/// The umask narrows this.
constexpr mode_t everyone = 0666;

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

class OutputFile {
 public:
  explicit OutputFile(int descriptor) : descriptor_(descriptor) { require(descriptor >= 0); }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  void write(const std::vector<std::string_view>& parts) const {
    std::size_t total = 0;
    for (const std::string_view part : parts) total += part.size();
    std::size_t done = 0;
    for (std::string_view part : parts) {
      while (!part.empty()) {
        note_file_progress("writing", done, total);
        const ssize_t written = ::write(descriptor_, part.data(), std::min(part.size(), file_progress_step));
        require(written >= 0 || errno == EINTR);
        if (written < 0) continue;
        part.remove_prefix(static_cast<std::size_t>(written));
        done += static_cast<std::size_t>(written);
      }
    }
  }

  /// If the old group can't be kept, the new one gets no more access than everyone else.
  void copy_access_from(const struct stat& old) const {
    const bool keeps_group = fchown(descriptor_, old.st_uid, old.st_gid) == 0 ||
                             fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid) == 0;
    const mode_t withheld = keeps_group ? 0 : S_IRWXG & ~(old.st_mode << 3U);
    require(fchmod(descriptor_, old.st_mode & ACCESSPERMS & ~withheld) == 0);
  }

  void wait_for_disk() const { require(fdatasync(descriptor_) == 0); }
  void close() { require(::close(std::exchange(descriptor_, -1)) == 0); }

 private:
  int descriptor_;
};

/// The file that a chain of links ends in, which needn't exist.
fs::path link_target(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

/// A draft is always a new file, since one that a killed process left has permissions of its own.
std::pair<fs::path, int> create_draft(const fs::path& folder, mode_t mode) {
  static std::atomic<unsigned> serial{0};
  for (;;) {
    fs::path draft = folder / fmt::format(".opx-{}-{}.tmp", getpid(), serial++);
    const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0) return {std::move(draft), descriptor};
    require(errno == EEXIST);
  }
}

}  // namespace

void write_file_atomically(const fs::path& path, const std::vector<std::string_view>& parts,
                           Outlasts outlasts) {
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  require(exists ? access(path.c_str(), W_OK) == 0 : errno == ENOENT);
  if (exists && !S_ISREG(old.st_mode)) {
    // Renaming would replace a pipe or a device rather than write to it.
    OutputFile file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    file.write(parts);
    return file.close();
  }

  const fs::path target = link_target(path);
  const auto [draft, descriptor] = create_draft(target.parent_path(), exists ? owner_only : everyone);
  try {
    OutputFile file(descriptor);
    file.write(parts);
    if (exists) file.copy_access_from(old);
    // Only a file that was there has anything to lose.
    if (exists && outlasts == Outlasts::machine) file.wait_for_disk();
    file.close();
    fs::rename(draft, target);
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace opx
