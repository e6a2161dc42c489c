#include "backends/backend.hpp"

#include <array>
#include <atomic>

#include "backends/cpu/drivers.hpp"
#include "backends/cpu/kernels/kernels.hpp"

namespace opx {
namespace {

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::string description() const override {
    return std::string(cpu::target_name()) + " kernels, " + cpu::blas_description();
  }

  std::shared_ptr<Buffer> allocate(std::size_t bytes, Device /*device*/) override {
    return allocate_host_buffer(bytes);
  }

  Outcome run(const MapPlan& plan, const RunOptions& options) override { return cpu::run_map(plan, options); }
  Outcome run(const ReducePlan& plan, const RunOptions& options) override {
    return cpu::run_reduce(plan, options);
  }
  Outcome run(const BlasPlan& plan, const RunOptions& options) override {
    return cpu::run_blas(plan, options);
  }

  /// The CPU finishes its work in `run`, and gives no tickets.
  std::optional<Completion> collect(Ticket /*ticket*/, Wait /*wait*/) override { return std::nullopt; }
};

constinit CpuBackend cpu_backend;

}  // namespace

constinit std::array<std::atomic<Backend*>, 2> backends{&cpu_backend, nullptr};

}  // namespace opx
