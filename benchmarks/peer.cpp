#include "peer.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <opx/io.hpp>

namespace bench {

Peer::Peer(const std::string& library, int threads)
    : name(library),
      folder_(std::filesystem::temp_directory_path() /
              fmt::format("opx-bench-{}-{}-{}", getpid(), library, threads)),
      worker_([&] {
        // Some machines set these two for an old OpenBLAS, and they slow the one in NumPy's wheel.
        execlp("env", "env", "-u", "OPENBLAS_CORETYPE", "-u", "OPENBLAS_L2_SIZE",
               fmt::format("OMP_NUM_THREADS={}", threads).c_str(), "python3", "-B", OPX_PEER_WORKER,
               library.c_str(), folder_.c_str(), nullptr);
      }) {
  std::filesystem::create_directory(folder_);
}

Peer::~Peer() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Peer::load(const Problem& problem) const {
  opx::save(folder_ / "x.npy", problem.x);
  opx::save(folder_ / "y.npy", problem.y.has_value() ? problem.y : problem.out);
  opx::save(folder_ / "out.npy", problem.out);
  static_cast<void>(worker_.ask(fmt::format("load {}", problem.job->name)));
}

double Peer::time(std::int64_t calls) const { return std::stod(worker_.ask(fmt::format("time {}", calls))); }

opx::Array Peer::result() const { return opx::load(worker_.ask("result")); }

}  // namespace bench
