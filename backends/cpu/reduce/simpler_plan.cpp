#include "backends/cpu/reduce/simpler_plan.hpp"

#include "backends/formula_id.hpp"

namespace opx::cpu {

bool has_simpler_plan(const ReducePlan& plan) {
  if (plan.reduction == Reduction::sum) return plan.x.dtype == DType::boolean && plan.compute == DType::i64;
  return plan.reduction == Reduction::summation && plan.kept.rank < max_rank &&
         (plan.summation == formula_id<formulas::ComplexSum> ||
          plan.summation == formula_id<formulas::ComplexMean>);
}

ReducePlan simpler_plan(const ReducePlan& plan) {
  ReducePlan simpler = plan;
  if (plan.reduction == Reduction::sum) {
    static const Intervals& is_true = *new Intervals{{0, 0}, true};
    static_cast<Reducing&>(simpler) = {Reduction::count, DType::u8, 0, &is_true};
    return simpler;
  }
  simpler.reduction = plan.summation == formula_id<formulas::ComplexSum> ? Reduction::sum : Reduction::mean;
  simpler.y = View();
  simpler.z = View(plan.z.buffer, 2 * plan.z.offset, part_dtype(plan.z.dtype));
  simpler.kept = Loop();
  simpler.kept.add({2, {1, 0, 0, 1}, 0});
  for (const Axis& axis : plan.kept) {
    Axis& parts = simpler.kept.axes[0];
    if (simpler.kept.rank == 1 && parts.extent == 2 && axis.strides[x_slot] == 2 &&
        axis.strides[z_slot] == 1) {
      parts.extent = simpler.kept.size = 2 * axis.extent;
    } else {
      simpler.kept.add({axis.extent, {axis.strides[x_slot], 0, 0, 2 * axis.strides[z_slot]}, 0});
    }
  }
  return simpler;
}

}  // namespace opx::cpu
