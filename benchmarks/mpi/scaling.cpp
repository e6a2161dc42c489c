// This times the outlier example on sharded rows against the same ranks working alone, and measures what its
// messages cost.

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iostream>
#include <string_view>
#include <vector>

#include <opx/mpi.hpp>

namespace {

using opx::Array;
namespace mpi = opx::mpi;

constexpr std::int64_t table_rows = 1 << 17;
constexpr std::int64_t table_columns = 256;

void find_outliers(const Array& x) {
  const Array z = (x - opx::mean(x, {.axes = {0}})) / opx::stddev(x, {.axes = {0}});
  const Array gram =
      opx::linalg::syrk(z, {.trans = true, .alpha = 1.0 / static_cast<double>(x.shape()[0] - 1)});
  const Array distance =
      opx::norm2(opx::linalg::trsm(opx::linalg::potrf(gram), z.transpose()), {.axes = {0}});
  opx::linalg::iamax(distance);
  opx::count(distance, opx::cond::greater(6.0));
}

/// The mean over ranks, so that ranks which work alone don't count as waiting for each other.
double seconds_of(const std::function<void()>& work, int calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int i = 0; i < calls; ++i) work();
  double seconds = (MPI_Wtime() - start) / calls / mpi::world().size();
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return seconds;
}

void race(std::string_view name, const std::function<void()>& ours, const std::function<void()>& rival,
          int calls) {
  constexpr int rounds = 15;
  std::vector<double> times;
  std::vector<double> ratios;
  for (int round = 0; round < rounds; ++round) {
    const double before = round % 2 == 0 ? seconds_of(rival, calls) : 0;
    times.push_back(seconds_of(ours, calls));
    ratios.push_back((round % 2 == 0 ? before : seconds_of(rival, calls)) / times.back());
  }
  std::ranges::sort(times);
  std::ranges::sort(ratios);
  mpi::on_first_rank(std::cout) << fmt::format("| {} | {:.3g} ({:.3g} to {:.3g}), at {:.3g} ms |\n", name,
                                               ratios[rounds / 2], ratios[rounds / 4],
                                               ratios[rounds - 1 - rounds / 4], 1e3 * times[rounds / 2]);
}

double peak_mebibytes() {
  rusage use{};
  getrusage(RUSAGE_SELF, &use);
  double peak = static_cast<double>(use.ru_maxrss) / 1024;
  MPI_Allreduce(MPI_IN_PLACE, &peak, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return peak;
}

void measure(const std::filesystem::path& table) {
  const mpi::Communicator ranks = mpi::world();
  std::ostream& out = mpi::on_first_rank(std::cout);
  const double idle = peak_mebibytes();
  const Array x = mpi::load(ranks, table);
  const double loaded = peak_mebibytes();
  find_outliers(x);
  out << fmt::format(
      "\n| on {} rank(s) | result |\n|---|---|\n| a rank's peak MiB: idle, loaded, and after the job | "
      "{:.0f}, {:.0f}, {:.0f} |\n",
      ranks.size(), idle, loaded, peak_mebibytes());
  if (ranks.size() == 1) return;
  race(
      "the job: separate processes over ranks", [&] { find_outliers(x); },
      [&] { find_outliers(mpi::local(x)); }, 1);

  const Array few = mpi::from_rows(ranks, opx::ones({4}));
  double number = 0;
  race(
      "a small sum: a bare MPI_Allreduce over opx", [&] { opx::sum(few); },
      [&] { MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }, 1000);

  // These elements are so large that they pass the threshold in every round.
  const Array gradient = opx::zeros({1 << 22});
  gradient.slice(0, {.step = 100}).assign(1e6);
  const auto exchange = [&] {
    return mpi::exchange_gradient(ranks, gradient, 1, {mpi::Encoding::threshold});
  };
  out << fmt::format(
      "| a message at 1% density, over the dense bytes | {:.3f}% |\n",
      100.0 * static_cast<double>(exchange().sent_bytes) / static_cast<double>(4 * gradient.size()));
  race(
      "4M f32: the dense sum over that exchange", exchange, [&] { mpi::sum_over_ranks(ranks, gradient); }, 3);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 3 && argv[1] == std::string_view("--write")) {
    opx::save(argv[2], opx::normal({table_rows, table_columns}, {.dtype = opx::DType::f64}));
    return 0;
  }
  if (argc != 2) {
    std::cerr << "usage: opx_mpi_bench [--write] TABLE\n";
    return 2;
  }
  measure(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
