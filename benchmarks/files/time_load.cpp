// time_loads.py runs this. It prints the seconds that a load takes, the sum, and the process's status.

#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <opx/io.hpp>
#include <opx/reduce.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto start = std::chrono::steady_clock::now();
  const opx::NamedArrays arrays = opx::load_all(argv[1]);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  double total = 0;
  for (const opx::NamedArray& each : arrays) total += opx::sum(each.array).item<double>();
  std::cout << std::setprecision(17) << taken.count() << ' ' << total << '\n'
            << std::ifstream("/proc/self/status").rdbuf();
}
