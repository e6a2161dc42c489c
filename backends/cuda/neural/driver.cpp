// Each of the layers' plans is one launch. The kernels take their dtypes as arguments.

#include <algorithm>
#include <bit>

#include "backends/cuda/runtime/translate.hpp"
#include "backends/plans/layers.hpp"
#include "support/arithmetic.hpp"

// The arguments use the types of the headers above.
#include "backends/cuda/neural/attention_kernels.inc"
#include "backends/cuda/neural/linear_kernels.inc"
#include "backends/cuda/neural/norm_kernels.inc"

namespace opx::cuda {
namespace {

constexpr Skeleton normalise_rows_skeleton{"normalise_rows", "NormArguments", first_type};
constexpr Skeleton finish_linear_skeleton{"finish_linear", "LinearArguments", first_type};
constexpr Skeleton weigh_keys_skeleton{"weigh_keys", "AttentionArguments", first_type};
constexpr Skeleton finish_attention_skeleton{"finish_attention", "AttentionArguments", first_type};

const KernelList layer_kernel_list([](const AddKernel& add) {
  add({&normalise_rows_skeleton, {DType::f64}});
  for (const Skeleton* const skeleton :
       {&finish_linear_skeleton, &weigh_keys_skeleton, &finish_attention_skeleton}) {
    for (const DType compute : {DType::f32, DType::f64}) add({skeleton, {compute}});
  }
});

/// Shares the `length` elements of each task among enough threads to give each about 16.
TaskGroups task_groups(std::int64_t tasks, std::int64_t length = 1, bool along = true) {
  // When tasks interleave in memory, a warp takes as many neighbouring tasks as it can.
  const std::int64_t most_lanes = block_threads / (along ? 1 : threads_for(tasks, warp_threads));
  const std::int64_t lanes = threads_for(divide_up<std::int64_t>(length, 16), most_lanes);
  return {tasks, std::countr_zero(static_cast<std::uint64_t>(lanes)), along};
}

template <class Arguments>
Outcome launch_groups(Submission& submission, CUfunction kernel, Arguments& arguments) {
  arguments.checker = submission.checker(Operands::non_finites);
  const TaskGroups& groups = arguments.groups;
  submission.launch(kernel, divide_up(groups.tasks, block_threads >> groups.lane_bits), arguments);
  return {submission.finish()};
}

LayerMatrix layer_matrix(Submission& submission, const Matrix& matrix, Access access = Access::read) {
  return {submission.use(matrix.view, access),
          static_cast<int>(index_of(matrix.view.dtype)),
          {matrix.row_stride, matrix.column_stride, matrix.item_stride}};
}

/// Fills in what both kernels of attention read.
AttentionArguments attention_arguments(Submission& submission, const AttentionBlock& block) {
  AttentionArguments arguments{};
  arguments.mask = layer_matrix(submission, block.mask);
  arguments.queries = block.z.rows;
  arguments.keys = block.k.rows;
  arguments.first_visible = block.first_visible;
  return arguments;
}

}  // namespace

template <>
Outcome run(const NormPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel({&normalise_rows_skeleton, {DType::f64}});
  Submission submission(gpu, options);
  NormArguments arguments{};
  arguments.x = submission.use(plan.x, Access::read);
  arguments.gain = submission.use(plan.gain, Access::read);
  arguments.bias = submission.use(plan.bias, Access::read);
  arguments.z = submission.use(plan.z, Access::write);
  arguments.dtype = static_cast<int>(index_of(plan.z.dtype));
  arguments.rows = space_of(submission, plan.rows, 1);
  std::copy(plan.along.strides.begin(), plan.along.strides.end(), arguments.steps);
  arguments.columns = plan.along.extent;
  const bool interleave = plan.rows.rank > 0 &&
                          std::abs(plan.rows.axes[0].strides[z_slot]) < std::abs(plan.along.strides[z_slot]);
  arguments.groups = task_groups(plan.rows.size, plan.along.extent, !interleave);
  arguments.centres = plan.centres;
  arguments.epsilon = plan.epsilon;
  return launch_groups(submission, kernel, arguments);
}

template <>
Outcome run(const LinearPlan& plan, const RunOptions& options) {
  static_assert(static_cast<int>(LinearActivation::sigmoid) == static_cast<int>(Activation::sigmoid));
  Gpu& gpu = GpuBuffer::of(plan.z.view).gpu;
  CUfunction kernel = gpu.kernel({&finish_linear_skeleton, {compute_dtype(plan.z.view.dtype)}});
  Submission submission(gpu, options);
  LinearArguments arguments{};
  arguments.x = layer_matrix(submission, plan.x);
  arguments.weight = layer_matrix(submission, plan.weight);
  arguments.bias = layer_matrix(submission, plan.bias);
  arguments.sums = submission.use(plan.sums.view, Access::read);
  arguments.z = layer_matrix(submission, plan.z, Access::write);
  arguments.columns = plan.z.columns;
  arguments.depth = plan.x.columns;
  arguments.groups =
      task_groups(plan.z.rows * plan.z.columns, arguments.sums == nullptr ? arguments.depth : 1,
                  std::abs(plan.weight.column_stride) <= std::abs(plan.weight.row_stride));
  arguments.activation = static_cast<LinearActivation>(plan.activation);
  return launch_groups(submission, kernel, arguments);
}

template <>
Outcome run(const KeyWeightsPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.scores.view).gpu;
  CUfunction kernel = gpu.kernel({&weigh_keys_skeleton, {plan.scores.view.dtype}});
  Submission submission(gpu, options);
  AttentionArguments arguments = attention_arguments(submission, plan);
  arguments.scores = layer_matrix(submission, plan.scores, Access::write);
  // More threads than a warp to a row would spend their time at barriers.
  arguments.groups = task_groups(plan.batch.items * plan.scores.rows,
                                 std::min<std::int64_t>(arguments.keys, 16 * warp_threads));
  return launch_groups(submission, kernel, arguments);
}

template <>
Outcome run(const AttentionResultPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.z.view).gpu;
  CUfunction kernel = gpu.kernel({&finish_attention_skeleton, {plan.sums.view.dtype}});
  Submission submission(gpu, options);
  AttentionArguments arguments = attention_arguments(submission, plan);
  arguments.q = layer_matrix(submission, plan.q);
  arguments.k = layer_matrix(submission, plan.k);
  arguments.v = layer_matrix(submission, plan.v);
  arguments.sums = layer_matrix(submission, plan.sums);
  arguments.z = layer_matrix(submission, plan.z, Access::write);
  arguments.depth = plan.k.columns;
  arguments.columns = plan.z.columns;
  arguments.scale = plan.scale;
  arguments.first_index = plan.batch.first_index;
  arguments.item_index_step = plan.batch.index_stride;
  arguments.groups = task_groups(plan.batch.items * plan.z.rows * plan.z.columns);
  return launch_groups(submission, kernel, arguments);
}

}  // namespace opx::cuda
