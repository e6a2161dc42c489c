// opx's side of benchmark.py. Prints the seconds that a load takes, the sum, and the process's status.

#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <opx/io.hpp>
#include <opx/reduce.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto start = std::chrono::steady_clock::now();
  const opx::Array x = opx::load(argv[1]);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::cout << std::setprecision(17) << taken.count() << ' ' << opx::sum(x).item<double>() << '\n'
            << std::ifstream("/proc/self/status").rdbuf();
}
