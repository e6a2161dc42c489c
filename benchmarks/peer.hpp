#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "child.hpp"
#include "jobs.hpp"

namespace bench {

/// A temporary folder through which the peers get a problem, and give their results.
class Exchange {
 public:
  Exchange();
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  void write(const Problem& problem) const;
  /// Shows the peers a model's folder under this name.
  void link(std::string_view name, const std::filesystem::path& model) const;

  const std::filesystem::path folder;
};

/// NumPy, PyTorch or ONNX Runtime, in a process that runs peers/worker.py. It holds one problem at a time,
/// and times its own loops.
class Peer {
 public:
  /// Starts the `python3` on the PATH, on this thread's cores.
  Peer(const std::string& library, int threads, const Exchange& exchange);

  /// Has the peer read the exchange's problem, try each of its ways to do the job, and keep the fastest.
  void load(const Job& job) const;
  /// Makes the calls, and returns the nanoseconds that they took.
  [[nodiscard]] double time(std::int64_t calls) const;
  [[nodiscard]] opx::Array result() const;
  [[nodiscard]] std::string version() const { return worker_.ask("version"); }

  const std::string name;

 private:
  Child worker_;
};

}  // namespace bench
