#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "child.hpp"
#include "jobs.hpp"

namespace bench {

/// NumPy or PyTorch, in a process that runs peers/worker.py. It holds one problem at a time, and times its
/// own loops.
class Peer {
 public:
  /// Starts the `python3` on the PATH, on this thread's cores.
  Peer(const std::string& library, int threads);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  /// Has the peer try each of its ways to do the job, and keep the fastest.
  void load(const Problem& problem) const;
  /// Makes the calls, and returns the nanoseconds that they took.
  [[nodiscard]] double time(std::int64_t calls) const;
  [[nodiscard]] opx::Array result() const;
  [[nodiscard]] std::string version() const { return worker_.ask("version"); }

  const std::string name;

 private:
  /// Arrays go both ways as files in here.
  std::filesystem::path folder_;
  Child worker_;
};

}  // namespace bench
