#pragma once

// The library says here how far it has got with a file, for the progress bar of the opx command.

#include <atomic>
#include <cstddef>

#include "opx/export.hpp"

namespace opx {

struct FileProgress {
  /// A word such as "reading", in a string literal.
  std::atomic<const char*> stage{""};
  std::atomic<std::size_t> done{0};
  /// It is 0 if it isn't known.
  std::atomic<std::size_t> total{0};
};

/// It is null unless someone watches.
extern OPX_API std::atomic<FileProgress*> watched_file_progress;

/// One read or write moves at most so many bytes, so that the progress through a large array can be seen.
inline constexpr std::size_t file_progress_step = std::size_t{4} << 20U;

inline void note_file_progress(const char* stage, std::size_t done, std::size_t total) {
  FileProgress* const progress = watched_file_progress.load(std::memory_order_acquire);
  if (progress == nullptr) [[likely]]
    return;
  progress->stage.store(stage, std::memory_order_relaxed);
  progress->done.store(done, std::memory_order_relaxed);
  progress->total.store(total, std::memory_order_relaxed);
}

}  // namespace opx
