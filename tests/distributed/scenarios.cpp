// Jobs whose ends jobs_test.py watches.

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>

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

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::string_view scene = argv[1];
  const mpi::Communicator ranks = mpi::world();
  if (scene == "gpus") return runs_on_gpus(ranks) ? 0 : 1;
  const bool is_odd_one = ranks.rank() == 2;
  const Array x =
      mpi::from_rows(ranks, opx::full({is_odd_one && scene == "slow" ? 4'000'000 : 4}, is_odd_one ? -1 : 1));
  if (scene == "killed" && is_odd_one) std::raise(SIGKILL);
  if (scene == "gives up") {
    if (is_odd_one) return 3;
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (scene == "leaves" && is_odd_one) return 0;
  const Array y = opx::sqrt(x);
  if (scene == "crashes" && is_odd_one) std::abort();
  if (scene == "slow" && is_odd_one) std::this_thread::sleep_for(std::chrono::milliseconds(500));
  if (scene == "unheard" && !is_odd_one) std::this_thread::sleep_for(std::chrono::minutes(5));
  if (scene != "unheard") opx::sum(y);
} catch (const opx::Error& error) {
  std::cerr << error.what() + std::string("\n");
  return 1;
}
