#include <stdexcept>

#include "backends/cuda/drivers.hpp"

namespace opx::cuda {

Outcome run_scan(const ScanPlan& /*plan*/, const RunOptions& /*options*/) {
  throw std::logic_error("No op makes this plan yet.");
}

}  // namespace opx::cuda
