#pragma once

#include "backends/cuda/runtime/compile/kernel_id.hpp"

namespace opx::cuda {

namespace skeletons {
inline constexpr Skeleton edit_matrix{"edit_matrix", "EditArguments", nullptr};
inline constexpr Skeleton find_in_matrix{"find_in_matrix", "FindArguments", nullptr};
inline constexpr Skeleton survey_matrix{"survey_matrix", "SurveyArguments", nullptr};
inline constexpr Skeleton classify_matrix{"classify_matrix", "ClassifyArguments", nullptr};
inline constexpr Skeleton count_pivots_from_zero{"count_pivots_from_zero", "PivotArguments", nullptr};
inline constexpr Skeleton trace_swaps{"trace_swaps", "TraceArguments", nullptr};
inline constexpr Skeleton copy_rows{"copy_rows", "CopyRowsArguments", nullptr};
inline constexpr Skeleton list_items{"list_items", "ItemListArguments", nullptr};
}  // namespace skeletons

inline const KernelList matrix_kernels([](const AddKernel& add) {
  for (const Skeleton* const skeleton :
       {&skeletons::edit_matrix, &skeletons::find_in_matrix, &skeletons::survey_matrix,
        &skeletons::classify_matrix, &skeletons::count_pivots_from_zero, &skeletons::trace_swaps,
        &skeletons::copy_rows, &skeletons::list_items})
    add({skeleton});
});

}  // namespace opx::cuda
