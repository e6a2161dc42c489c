// jobs_test.py launches these jobs, and checks how they end.

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>
#include <vector>

#include <opx/mpi.hpp>

namespace {

using opx::Array;
namespace mpi = opx::mpi;

/// The ranks share two GPUs, and rank 1's NaN reaches all.
bool runs_on_gpus(const mpi::Communicator& ranks) {
  const opx::Device device = mpi::take_next_gpu(ranks);
  const Array x = mpi::scatter(ranks, opx::array<float>({1, 2, -3, 4, 5, 6}, {6, 1}));
  const Array gram = opx::linalg::syrk(x, {.trans = true});
  const bool is_right = device == opx::Device::cuda(ranks.rank() % 2) && mpi::local(x).device() == device &&
                        gram.device() == device && gram.item<int>() == 91 &&
                        opx::argmin(x).item<int>() == 2 &&
                        std::abs(opx::var(x).item<double>() - 10.7) < 1e-5 &&
                        mpi::exchange_gradient(ranks, opx::ones({4}), 1).sum.at<int>({3}) == ranks.size();
  const opx::ModeScope scope(opx::Mode::nan_panic);
  try {
    mpi::gather(opx::sqrt(x));
  } catch (const opx::Panic& panic) {
    return is_right && panic.index() == opx::Dims{2, 0};
  }
  return false;
}

/// The ranks merge floats and integers in different ways.
bool looks_up_and_adds_on_gpus(const mpi::Communicator& ranks) {
  const Array indices = mpi::scatter(ranks, opx::array<int>({1, 0, 1, 1}));
  const Array table = opx::array<float>({2, 5});
  const Array counts = opx::zeros({2}, {.dtype = opx::DType::i32});
  opx::scatter_add(table, indices, opx::take(table, indices));
  opx::scatter_add(counts, indices, 1);
  return table.device() != opx::Device::cpu() && table.to_vector<int>() == std::vector{4, 20} &&
         counts.to_vector<int>() == std::vector{1, 3};
}

/// The op's mode has ended, and the device hasn't run it yet.
bool hears_of_a_queued_panic(const mpi::Communicator& ranks) {
  {
    const opx::ModeScope scope(opx::Mode::nan_panic);
    opx::sqrt(opx::array<float>({ranks.rank() == 1 ? -1.0F : 1.0F}));
  }
  try {
    mpi::barrier(ranks);
  } catch (const opx::Panic& panic) {
    return panic.op() == "sqrt";
  }
  return false;
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::string_view scenario = argv[1];
  const mpi::Communicator ranks = mpi::world();
  if (scenario == "gpus")
    return runs_on_gpus(ranks) && looks_up_and_adds_on_gpus(ranks) && hears_of_a_queued_panic(ranks) ? 0 : 1;
  const bool is_odd_one = ranks.rank() == 2;
  const Array x = mpi::from_rows(
      ranks, opx::full({is_odd_one && scenario == "slow" ? 4'000'000 : 4}, is_odd_one ? -1 : 1));
  if (scenario == "killed" && is_odd_one) std::raise(SIGKILL);
  if (scenario == "gives up") {
    if (is_odd_one) return 3;
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (scenario == "leaves" && is_odd_one) return 0;
  const Array y = opx::sqrt(x);
  if (scenario == "crashes" && is_odd_one) std::abort();
  if (scenario == "slow" && is_odd_one) std::this_thread::sleep_for(std::chrono::milliseconds(500));
  if (scenario == "unheard" && !is_odd_one) std::this_thread::sleep_for(std::chrono::minutes(5));
  if (scenario != "unheard") opx::sum(y);
} catch (const opx::Error& error) {
  std::cerr << error.what() + std::string("\n");
  return 1;
}
