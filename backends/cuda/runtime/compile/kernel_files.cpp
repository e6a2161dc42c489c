// A file is named for the hash of its key. It holds one line, "opx-kernel 1 KEY-HASH IMAGE-HASH", and then
// the image.

#include "backends/cuda/runtime/compile/kernel_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <vector>

#include "support/atomic_file.hpp"

namespace opx::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int format_version = 1;
constexpr std::uintmax_t largest_file = std::uintmax_t{16} << 20U;

/// The hash is FNV-1a, since `std::hash` may change with the standard library.
std::string hash_of(std::string_view bytes) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3U;
  return fmt::format("{:016x}", hash);
}

std::string first_line(std::string_view key, std::string_view image) {
  return fmt::format("opx-kernel {} {} {}\n", format_version, hash_of(key), hash_of(image));
}

struct Kept {
  fs::file_time_type written;
  std::uintmax_t bytes;
  fs::path path;
};

/// Another process may be removing files meanwhile.
std::vector<Kept> list(const fs::path& folder) {
  std::vector<Kept> files;
  std::error_code end_of_list;
  for (fs::directory_iterator entry(folder, end_of_list); entry != fs::directory_iterator();
       entry.increment(end_of_list)) {
    std::error_code gone;
    const std::uintmax_t bytes = entry->file_size(gone);
    if (!gone && entry->path().extension() == ".kernel")
      files.push_back({entry->last_write_time(gone), bytes, entry->path()});
  }
  return files;
}

}  // namespace

fs::path KernelFiles::usual_folder() {
  for (const auto& [variable, below] : {std::pair{"OPX_CACHE_DIR", "kernels"},
                                        {"XDG_CACHE_HOME", "opx/kernels"},
                                        {"HOME", ".cache/opx/kernels"}}) {
    const char* const base = secure_getenv(variable);
    std::error_code no_current_folder;
    if (base != nullptr && *base != 0) return fs::absolute(fs::path(base) / below, no_current_folder);
  }
  return {};
}

std::optional<std::string> KernelFiles::read(std::string_view key) const {
  const fs::path path = path_of(key);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (folder_.empty() || error || size > largest_file) return std::nullopt;
  std::string contents(size, '\0');
  std::ifstream(path, std::ios::binary).read(contents.data(), static_cast<std::streamsize>(size));
  std::string image = contents.substr(contents.find('\n') + 1);
  if (!contents.starts_with(first_line(key, image))) return std::nullopt;
  return image;
}

void KernelFiles::write(std::string_view key, std::string_view image) const {
  if (folder_.empty()) return;
  try {
    fs::create_directories(folder_);
    const fs::path path = path_of(key);
    fs::remove(path);  // Whatever is there is of no use, and a link or a pipe would be written through.
    write_file_atomically(path, {first_line(key, image), image});
  } catch (const std::system_error&) {
    return;
  }
  std::vector<Kept> files = list(folder_);
  std::sort(files.begin(), files.end(),
            [](const Kept& left, const Kept& right) { return left.written > right.written; });
  std::uintmax_t total = 0;
  for (const Kept& file : files) {
    std::error_code gone;
    if ((total += file.bytes) > limit_bytes_) fs::remove(file.path, gone);
  }
}

std::size_t KernelFiles::held_bytes() const {
  std::size_t total = 0;
  for (const Kept& file : list(folder_)) total += file.bytes;
  return total;
}

fs::path KernelFiles::path_of(std::string_view key) const { return folder_ / (hash_of(key) + ".kernel"); }

}  // namespace opx::cuda
