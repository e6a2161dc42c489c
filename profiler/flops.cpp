#include "profiler/flops.hpp"

#include <algorithm>
#include <map>

namespace opx::profiler {

double flops_of(const BlasCall& call) {
  if (call == BlasCall{.routine = call.routine}) return 0;
  const auto m = static_cast<double>(call.sizes[0]);
  const auto n = static_cast<double>(call.sizes[1]);
  const auto k = static_cast<double>(call.sizes[2]);
  const double triangular = m * n * (call.on_right ? n : m);
  const double shorter = std::min(m, n);
  const double lu = shorter * shorter * (std::max(m, n) - shorter / 3);
  // By the name without its type's letter. geqrf forms Q too.
  const std::map<std::string_view, double> counts{{"dot", 2 * n},
                                                  {"dotu", 2 * n},
                                                  {"dotc", 2 * n},
                                                  {"axpy", 2 * n},
                                                  {"scal", n},
                                                  {"nrm2", 2 * n},
                                                  {"asum", n},
                                                  {"rot", 6 * n},
                                                  {"doti", 2 * n},
                                                  {"axpyi", 2 * n},
                                                  {"gemv", 2 * m * n},
                                                  {"ger", 2 * m * n},
                                                  {"geru", 2 * m * n},
                                                  {"gerc", 2 * m * n},
                                                  {"symv", 2 * n * n},
                                                  {"trsv", n * n},
                                                  {"gemm", 2 * m * n * k},
                                                  {"gemm_batch", 2 * m * n * k},
                                                  {"symm", 2 * triangular},
                                                  {"trmm", triangular},
                                                  {"trsm", triangular},
                                                  {"syrk", n * (n + 1) * k},
                                                  {"herk", n * (n + 1) * k},
                                                  {"syr2k", 2 * n * (n + 1) * k},
                                                  {"potrf", n * n * n / 3},
                                                  {"potrs", 2 * m * m * n},
                                                  {"getrs", 2 * m * m * n},
                                                  {"getrf", lu},
                                                  {"gesv", 2 * m * m * (m / 3 + n)},
                                                  {"geqrf", 4 * lu}};
  // scnrm2, zdrot and their kin do a real routine's work on both parts.
  const auto on_parts = counts.find(call.routine.substr(2));
  const auto found = counts.find(call.routine.substr(1));
  if (found == counts.end()) return on_parts == counts.end() ? 0 : 2 * on_parts->second;
  const bool is_complex = call.routine.starts_with('c') || call.routine.starts_with('z');
  return found->second * static_cast<double>(call.items) * (is_complex ? 4 : 1);
}

}  // namespace opx::profiler
