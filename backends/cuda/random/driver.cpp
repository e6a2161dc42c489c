#include "backends/cuda/runtime/translate.hpp"
#include "backends/plans/random.hpp"
#include "support/arithmetic.hpp"

// The arguments use the types of the headers above.
#include "backends/cuda/random/kernels.inc"

namespace opx::cuda {
namespace {

constexpr Skeleton draw_skeleton{"draw", "RandomArguments", first_type};
constexpr Skeleton sample_skeleton{"sample", "RandomArguments", nullptr};

/// Returns the kernel of the continuous and coin-toss draws, in f32 or f64. `sample` serves the others.
KernelId draw_kernel(DType compute) { return {&draw_skeleton, {compute}}; }

const KernelList random_kernels([](const AddKernel& add) {
  add(draw_kernel(DType::f32));
  add(draw_kernel(DType::f64));
  add({&sample_skeleton});
});

}  // namespace

template <>
Outcome run(const RandomPlan& plan, const RunOptions& options) {
  const draws::Distribution distribution = plan.draw.distribution;
  const View& z = plan.views[z_slot];
  const bool in_groups = draws::is_continuous(distribution) || draws::is_toss(distribution);
  const DType compute = distribution == draws::Distribution::bernoulli ? DType::f64 : compute_dtype(z.dtype);
  const DType part = part_dtype(z.dtype);
  const bool moves_bits =
      distribution == draws::Distribution::choice || distribution == draws::Distribution::randint;
  const int parts = part == z.dtype ? 1 : 2;

  Gpu& gpu = GpuBuffer::of(z).gpu;
  CUfunction kernel = gpu.kernel(in_groups ? draw_kernel(compute) : KernelId{&sample_skeleton});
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
