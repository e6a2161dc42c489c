#include <stdexcept>

#include "backends/cpu/drivers.hpp"

namespace opx::cpu {

Outcome run_compact(const CompactPlan& /*plan*/, const RunOptions& /*options*/) {
  throw std::logic_error("No op makes this plan yet.");
}

}  // namespace opx::cpu
