#include <vector>

#include "backends/cuda/fusion/source.hpp"
#include "backends/cuda/reduce/passes.hpp"
#include "backends/cuda/runtime/translate.hpp"
#include "support/arithmetic.hpp"

namespace opx::cuda {
namespace {

FusedOperand fused_operand(Submission& submission, const FusedArray& array, Access access) {
  FusedOperand operand{submission.use(array.view, access), {}, 0};
  std::vector<FusedAxis> axes;
  for (const Axis& axis : array.loop) {
    const Dimension dimension = dimension_of(axis);
    axes.push_back({dimension.extent, dimension.multiplier, dimension.shift, axis.strides[x_slot]});
  }
  if (axes.empty()) return operand;
  operand.outer_step = axes.back().step;
  submission.fill(operand.axes, std::span<const FusedAxis>(axes).first(axes.size() - 1));
  return operand;
}

ChainArguments chain_of(Submission& submission, const FusedPlan& plan, const FusedKernel& kernel) {
  std::vector<FusedOperand> arrays;
  arrays.reserve(plan.arrays.size());
  for (const FusedArray& array : plan.arrays)
    arrays.push_back(fused_operand(submission, array, Access::read));
  std::vector<Bits> numbers;
  numbers.reserve(kernel.numbers.size());
  for (const Constant& number : kernel.numbers) numbers.push_back(number.as<Bits>());
  ChainArguments chain{};
  submission.fill(chain.arrays, std::span<const FusedOperand>(arrays));
  submission.fill(chain.numbers, std::span<const Bits>(numbers));
  chain.non_finite_flag = static_cast<std::int64_t*>(submission.use(plan.non_finite_flag, Access::write));
  if (plan.checks_results())
    submission.clear(reinterpret_cast<std::byte*>(chain.non_finite_flag), sizeof *chain.non_finite_flag);
  return chain;
}

}  // namespace

template <>
Outcome run(const FusedPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(*plan.written()[0]).gpu;
  const FusedKernel kernel = fused_kernel(plan);
  CUfunction function = gpu.kernel(kernel.id);
  Submission submission(gpu, options);
  const ChainArguments chain = chain_of(submission, plan, kernel);
  if (plan.closing != nullptr) {
    launch_passes(submission, *plan.closing, [&](std::int64_t blocks, const ReduceArguments& reduction) {
      submission.launch(function, blocks, FusedReduceArguments{chain, reduction});
    });
  } else {
    submission.launch(function, divide_up(plan.size, block_threads * kernel.thread_elements),
                      FusedMapArguments{chain, fused_operand(submission, plan.z, Access::write), plan.size});
  }
  return {submission.finish()};
}

}  // namespace opx::cuda
