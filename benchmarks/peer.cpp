#include "peer.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <opx/io.hpp>

namespace bench {

Exchange::Exchange()
    : folder(std::filesystem::temp_directory_path() / fmt::format("opx-bench-{}", getpid())) {
  std::filesystem::create_directory(folder);
}

Exchange::~Exchange() {
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

void Exchange::write(const Problem& problem) const {
  for (const char* const file : {"x.npy", "y.npy", "out.npy"}) std::filesystem::remove(folder / file);
  opx::save(folder / "x.npy", problem.x);
  if (problem.y.has_value()) opx::save(folder / "y.npy", problem.y);
  opx::save(folder / "out.npy", problem.out);
}

void Exchange::link(std::string_view name, const std::filesystem::path& model) const {
  std::filesystem::remove(folder / name);
  std::filesystem::create_directory_symlink(model, folder / name);
}

Peer::Peer(const std::string& library, int threads, const Exchange& exchange)
    : name(library), worker_([&] {
        // Some machines set these two for an old OpenBLAS, and they slow the one in NumPy's wheel.
        execlp("env", "env", "-u", "OPENBLAS_CORETYPE", "-u", "OPENBLAS_L2_SIZE",
               fmt::format("OMP_NUM_THREADS={}", threads).c_str(), "python3", "-B",
               OPX_SOURCE_FOLDER "/benchmarks/peers/worker.py", library.c_str(), exchange.folder.c_str(),
               nullptr);
      }) {}

void Peer::load(const Job& job) const { static_cast<void>(worker_.ask(fmt::format("load {}", job.name))); }

double Peer::time(std::int64_t calls) const { return std::stod(worker_.ask(fmt::format("time {}", calls))); }

opx::Array Peer::result() const { return opx::load(worker_.ask("result")); }

}  // namespace bench
