#include "backends/cuda/drivers.hpp"
#include "backends/cuda/random_kernels.hpp"
#include "backends/cuda/runtime/translate.hpp"
#include "support/arithmetic.hpp"

namespace opx::cuda {

Outcome run_random(const RandomPlan& plan, const RunOptions& options) {
  const draws::Distribution distribution = plan.draw.distribution;
  const View& z = plan.views[z_slot];
  const bool in_groups = draws::is_continuous(distribution) || draws::is_toss(distribution);
  const DType compute = distribution == draws::Distribution::bernoulli ? DType::f64 : compute_dtype(z.dtype);
  const DType part = part_dtype(z.dtype);
  const bool moves_bits =
      distribution == draws::Distribution::choice || distribution == draws::Distribution::randint;
  const int parts = part == z.dtype ? 1 : 2;

  Gpu& gpu = GpuBuffer::of(z).gpu;
  CUfunction kernel = gpu.kernel(in_groups ? draw_kernel(compute) : sample_kernel());
  Submission submission(gpu, options);
  const RandomArguments arguments{
      .draw = plan.draw,
      .elements = space_of(submission, plan.loop, 1),
      .x = submission.use(plan.views[x_slot], Access::read),
      .y = submission.use(plan.views[y_slot], Access::read),
      .z = submission.use(z, Access::write),
      .input_dtype = static_cast<int>(plan.views[x_slot].dtype),
      .z_dtype = static_cast<int>(moves_bits ? unsigned_twin(part) : z.dtype),
      .pool = submission.use(plan.pool, Access::read),
      .pool_stride = plan.pool_stride * parts,
      .parts = parts,
      .totals = static_cast<const double*>(submission.use(plan.totals, Access::read))};
  submission.launch(kernel, divide_up(plan.loop.size, block_threads * (in_groups ? draws_in_a_thread : 1)),
                    arguments);
  return {submission.finish()};
}

}  // namespace opx::cuda
