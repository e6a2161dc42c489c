#include "backends/backend.hpp"

#include "backends/cpu/drivers.hpp"
#include "backends/cpu/runtime/kernels.hpp"

namespace opx {
namespace {

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::string description(Device /*device*/) const override {
    return std::string(cpu::target_name()) + " kernels, " + cpu::blas_description();
  }

  Outcome run(const MapPlan& plan, const RunOptions& options) override { return cpu::run_map(plan, options); }
  Outcome run(const ReducePlan& plan, const RunOptions& options) override {
    return cpu::run_reduce(plan, options);
  }
  Outcome run(const LapackPlan& plan, const RunOptions& options) override {
    return cpu::run_lapack(plan, options);
  }
  Outcome run(const ScanPlan& plan, const RunOptions& options) override {
    return cpu::run_scan(plan, options);
  }
  Outcome run(const GatherPlan& plan, const RunOptions& options) override {
    return cpu::run_gather(plan, options);
  }
  Outcome run(const CompactPlan& plan, const RunOptions& options) override {
    return cpu::run_compact(plan, options);
  }
  Outcome run(const RandomPlan& plan, const RunOptions& options) override {
    return cpu::run_random(plan, options);
  }
  Outcome run(const EncodingPlan& plan, const RunOptions& options) override {
    return cpu::run_encoding(plan, options);
  }
  Outcome run(const FusedPlan& plan, const RunOptions& options) override {
    return cpu::run_fused(plan, options);
  }
  Outcome run(const SoftmaxPlan& plan, const RunOptions& options) override {
    return cpu::run_softmax(plan, options);
  }
  Outcome run(const BlasPlan& plan, const RunOptions& options) override {
    return cpu::run_blas(plan, options);
  }
};

constinit CpuBackend instance;

}  // namespace

constinit Backend& cpu_backend = instance;

}  // namespace opx
