#include <benchmark/benchmark.h>
#include <sched.h>

#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include <opx/config.hpp>

#include "markdown_reporter.hpp"
#include "numpy_worker.hpp"
#include "rows.hpp"

namespace {

void print_usage() {
  std::cerr << "usage: opx_bench [FILTER] [Google Benchmark's options]\n"
               "FILTER is a regular expression for the rows to run, such as panic/exp or 64K.\n"
               "--benchmark_list_tests names the rows, and --benchmark_out=FILE also writes JSON.\n";
}

// The NumPy worker inherits this, so that all contenders meet the same core and the same neighbours.
void stay_on_this_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) std::cerr << "opx_bench: can't keep to one core\n";
}

std::size_t run_rows(const std::string& filter) {
  opx::set_threads(1);
  stay_on_this_core();
  bench::NumpyWorker numpy;
  const std::vector<bench::Row> rows = bench::all_rows();
  for (const bench::Row& row : rows) {
    const auto run = [&row, &numpy](benchmark::State& state) { bench::run_row(state, row, numpy); };
    benchmark::RegisterBenchmark(row.name.c_str(), run)->Iterations(row.rounds);
  }
  bench::MarkdownReporter reporter(rows, numpy.version());
  return benchmark::RunSpecifiedBenchmarks(&reporter, filter);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, print_usage);
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    print_usage();
    return 2;
  }
  try {
    return run_rows(argc == 2 ? argv[1] : benchmark::GetBenchmarkFilter()) > 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "opx_bench: " << error.what() << '\n';
    return 1;
  }
}
