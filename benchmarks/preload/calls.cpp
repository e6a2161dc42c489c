// For each name of a routine on its input, this program prints the nanoseconds that a tiny call of it takes.
// cost.py runs it with and without `opx run`.

#include <cblas.h>
#include <lapacke.h>

#include <array>
#include <ctime>
#include <iostream>
#include <string>

namespace {

double cpu_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e9 * static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec);
}

template <class Call>
void print_time(const Call& call) {
  constexpr int calls = 4000;
  const double start = cpu_nanoseconds();
  for (int i = 0; i < calls; ++i) call(i);
  std::cout << (cpu_nanoseconds() - start) / calls << std::endl;
}

}  // namespace

int main() {
  const std::array<double, 64> x{1};
  std::array<double, 16> out{};
  std::array<double, 4> identity{1, 0, 0, 1};
  const auto ddot = [&](int /*i*/) { cblas_ddot(8, x.data(), 1, x.data(), 1); };
  const auto ddot_of_64_sizes = [&](int i) { cblas_ddot(1 + i % 64, x.data(), 1, x.data(), 1); };
  const auto dgemm = [&](int /*i*/) {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 4, 4, 4, 1, x.data(), 4, x.data(), 4, 0,
                out.data(), 4);
  };
  const auto dpotrf = [&](int /*i*/) { LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', 2, identity.data(), 2); };
  for (std::string name; std::getline(std::cin, name);) {
    if (name == "cblas_ddot") print_time(ddot);
    if (name == "cblas_ddot of 64 sizes") print_time(ddot_of_64_sizes);
    if (name == "cblas_dgemm") print_time(dgemm);
    if (name == "LAPACKE_dpotrf") print_time(dpotrf);
  }
}
