#include "io/input_file.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "support/file_progress.hpp"

namespace opx::io {
namespace {

constexpr std::size_t least_fetch = std::size_t{1} << 16U;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

}  // namespace

InputFile::InputFile(const std::filesystem::path& path) {
  std::FILE* const opened = std::fopen(path.c_str(), "rbe");
  if (opened == nullptr) throw_errno();
  const std::shared_ptr<std::FILE> file(opened, std::fclose);
  struct stat status {};
  if (fstat(fileno(opened), &status) != 0) throw_errno();
  if (S_ISREG(status.st_mode)) {
    unfetched_ = static_cast<std::size_t>(status.st_size);
    regular_path_ = path;
    seek_ = [file](std::size_t count) {
      if (fseeko(file.get(), static_cast<off_t>(count), SEEK_CUR) != 0) throw_errno();
    };
  }
  fetch_ = [file, size = unfetched_.value_or(0), done = std::size_t{0}](char* destination,
                                                                        std::size_t count) mutable {
    std::size_t fetched = 0;
    while (fetched == 0 && std::feof(file.get()) == 0) {
      fetched = std::fread(destination, 1, std::min(count, file_progress_step), file.get());
      if (std::ferror(file.get()) == 0) continue;
      if (errno != EINTR) throw_errno();
      std::clearerr(file.get());
    }
    note_file_progress("reading", done += fetched, size);
    return fetched;
  };
}

std::string_view InputFile::peek(std::size_t count) {
  while (peeked_.size() < count && !has_ended_) {
    const std::size_t held = peeked_.size();
    store_.erase(0, store_.size() - held);
    // Reading one byte past a known end finds the end without a second, larger buffer. Memory is touched only
    // as it is filled, since an archive may misstate a member's size.
    if (unfetched_) store_.reserve(std::min(count, held + *unfetched_ + 1));
    const std::size_t step = std::min({count - held, least_fetch, unfetched_.value_or(least_fetch) + 1});
    if (store_.capacity() < held + step) store_.reserve(2 * held + step);
    store_.resize(held + step);
    store_.resize(held + fetch(store_.data() + held, step));
    peeked_ = store_;
  }
  return peeked_.substr(0, count);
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

std::size_t InputFile::discard(std::size_t count) {
  std::size_t left = count;
  while (left > 0) {
    if (peeked_.empty() && seek_ && left <= unfetched_.value_or(0)) {
      seek_(left);
      *unfetched_ -= left;
      return count;
    }
    const std::size_t held = peek(std::min(left, peeked_.empty() ? least_fetch : peeked_.size())).size();
    if (held == 0) break;
    skip(held);
    left -= held;
  }
  return count - left;
}

void InputFile::drain() {
  while (!peek(least_fetch).empty()) skip(peeked_.size());
}

std::size_t InputFile::fetch(char* destination, std::size_t count) {
  std::size_t fetched = 0;
  while (fetched < count && !has_ended_) {
    const std::size_t more = fetch_(destination + fetched, count - fetched);
    has_ended_ = more == 0;
    fetched += more;
  }
  // A file may grow, and those of /proc claim to be empty.
  if (unfetched_) unfetched_ = fetched <= *unfetched_ ? std::optional(*unfetched_ - fetched) : std::nullopt;
  return fetched;
}

}  // namespace opx::io
