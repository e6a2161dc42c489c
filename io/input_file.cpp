#include "io/input_file.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace opx::io {

InputFile::InputFile(const std::filesystem::path& path) : file_(std::fopen(path.c_str(), "rbe")) {
  struct stat status {};
  if (file_ == nullptr || fstat(fileno(file_.get()), &status) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  if (S_ISREG(status.st_mode)) unfetched_ = static_cast<std::size_t>(status.st_size);
}

std::string_view InputFile::peek(std::size_t count) {
  constexpr std::size_t least_step = std::size_t{1} << 16U;
  while (peeked_.size() < count && std::feof(file_.get()) == 0) {
    const std::size_t held = peeked_.size();
    // One byte past a known end finds the end without a second, larger buffer.
    const std::size_t step = std::min(count - held, std::max(least_step, unfetched_.value_or(0) + 1));
    peeked_.resize(held + step);
    peeked_.resize(held + fetch(peeked_.data() + held, step));
  }
  return std::string_view(peeked_).substr(0, count);
}

std::size_t InputFile::available(std::size_t count) {
  return unfetched_ ? std::min(count, peeked_.size() + *unfetched_) : peek(count).size();
}

std::size_t InputFile::read(void* destination, std::size_t count) {
  if (count == 0) return 0;
  auto* const bytes = static_cast<char*>(destination);
  const std::size_t held = peeked_.copy(bytes, count);
  skip(held);
  return held + fetch(bytes + held, count - held);
}

std::size_t InputFile::fetch(void* destination, std::size_t count) {
  auto* const bytes = static_cast<char*>(destination);
  std::size_t fetched = 0;
  while (fetched < count && std::feof(file_.get()) == 0) {
    fetched += std::fread(bytes + fetched, 1, count - fetched, file_.get());
    if (std::ferror(file_.get()) == 0) continue;
    if (errno != EINTR) throw std::system_error(errno, std::generic_category());
    std::clearerr(file_.get());
  }
  if (unfetched_) *unfetched_ -= std::min(*unfetched_, fetched);
  return fetched;
}

}  // namespace opx::io
