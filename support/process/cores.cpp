#include "support/process/cores.hpp"

#include <omp.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

namespace opx {
namespace {

namespace fs = std::filesystem;

/// This process's group under cgroup v2.
fs::path own_cgroup() {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) return line.substr(4);
  }
  return {};
}

/// Limits `cores` to the quota. A quota of "max" or -1 means that there is no limit.
int within_quota(int cores, std::istream& quota_source, std::istream& period_source) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  quota_source >> quota;
  period_source >> period;
  if (quota <= 0 || period <= 0) return cores;
  return static_cast<int>(std::min<std::int64_t>(cores, (quota + period - 1) / period));
}

}  // namespace

int usable_cores() {
  const fs::path root = "/sys/fs/cgroup";
  std::ifstream v1_quota(root / "cpu/cpu.cfs_quota_us");
  std::ifstream v1_period(root / "cpu/cpu.cfs_period_us");
  int cores = within_quota(omp_get_num_procs(), v1_quota, v1_period);
  for (fs::path group = own_cgroup();; group = group.parent_path()) {
    std::ifstream limit(root / group / "cpu.max");
    cores = within_quota(cores, limit, limit);
    if (!group.has_relative_path()) return cores;
  }
}

}  // namespace opx
