#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sched.h>

#include <cstdlib>
#include <exception>
#include <fstream>
#include <iostream>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include <opx/config.hpp>

#include "markdown_reporter.hpp"
#include "rows.hpp"

namespace {

#ifdef __clang__
constexpr const char* compiler = __VERSION__;
#else
constexpr const char* compiler = "g++ " __VERSION__;
#endif

void print_usage() {
  std::cerr << "usage: opx_bench [FILTER] [Google Benchmark's options]\n"
               "FILTER is a regular expression for the rows to run, such as panic/exp or 64K.\n"
               "--benchmark_list_tests names the rows, and --benchmark_out=FILE also writes JSON.\n";
}

std::string cpu_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "An unnamed CPU";
}

/// Returns the instruction set and the BLAS from the text of `opx::info`.
std::string kernels_in(const std::string& info) {
  const std::size_t start = info.find_first_not_of(' ', info.find("\ncpu ") + 5);
  return info.substr(start, info.find('\n', start) - start);
}

/// On one thread, all contenders meet the same core and the same neighbours. The peers inherit the choice.
class Fields {
 public:
  Fields() : threads_(opx::threads()) {
    sched_getaffinity(0, sizeof all_cores_, &all_cores_);
    CPU_SET(sched_getcpu(), &one_core_);
  }

  const bench::Field& enter(bool on_all_cores) {
    if (sched_setaffinity(0, sizeof all_cores_, on_all_cores ? &all_cores_ : &one_core_) != 0)
      throw std::system_error(errno, std::generic_category(), "choosing cores");
    const int threads = on_all_cores ? threads_ : 1;
    if (!field_ || field_->threads != threads) return field_.emplace(threads);
    return *field_;
  }

 private:
  int threads_;
  cpu_set_t all_cores_{};
  cpu_set_t one_core_{};
  std::optional<bench::Field> field_;
};

/// Fresh pages would be most of a peer's time, and a user who cares reuses memory, as opx's pool does.
void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  // The peers' processes get the same settings.
  setenv("MALLOC_MMAP_MAX_", "0", 1);
  setenv("MALLOC_TRIM_THRESHOLD_", "68719476736", 1);
}

std::size_t run_rows(const std::string& filter) {
  keep_freed_memory();
  const std::string info = opx::info();
  Fields fields;
  const bench::Field& first = fields.enter(false);
  const std::string setting = fmt::format("{}, {}, Eigen {} with -march=native, {}, {}, {}", cpu_name(),
                                          compiler, bench::eigen::version(), first.numpy.version(),
                                          first.torch.version(), first.onnx_runtime.version());
  benchmark::AddCustomContext("setting", setting);
  benchmark::AddCustomContext("kernels", kernels_in(info));
  benchmark::AddCustomContext("threads", std::to_string(opx::threads()));
  std::cout << setting << "\nopx ran its " << kernels_in(info) << ".\n\n" << info << '\n';

  const std::vector<bench::Row> rows = bench::all_rows();
  for (const bench::Row& row : rows) {
    const auto run = [&](benchmark::State& state) {
      bench::run_row(state, row, fields.enter(row.on_all_cores));
    };
    benchmark::RegisterBenchmark(row.name.c_str(), run)->Iterations(row.rounds);
  }
  bench::MarkdownReporter reporter(rows);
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
