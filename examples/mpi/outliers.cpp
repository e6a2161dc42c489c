// Finds the rows of a table that lie far from the rest, by Mahalanobis distance.
#include <opx/mpi.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: outliers TABLE\nTABLE is a .npy or .csv file of numbers, one row for each sample.\n";
    return 2;
  }
  opx::Array x = opx::mpi::load(opx::mpi::world(), argv[1]).astype(opx::DType::f64);
  opx::Array z = (x - opx::mean(x, {.axes = {0}})) / opx::stddev(x, {.axes = {0}});
  opx::Array gram = opx::linalg::syrk(z, {.trans = true, .alpha = 1.0 / (x.shape()[0] - 1)});
  opx::Array l = opx::linalg::potrf(gram);
  opx::Array distance = opx::norm2(opx::linalg::trsm(l, z.transpose()), {.axes = {0}});
  opx::mpi::on_first_rank(std::cout) << "farthest row " << opx::linalg::iamax(distance) << ", outliers "
                                     << opx::count(distance, opx::cond::greater(6.0)).item<std::int64_t>()
                                     << '\n';
} catch (const opx::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
