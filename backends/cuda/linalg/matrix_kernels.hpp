#pragma once

// The kernels that work around cuBLAS and cuSOLVER.

#include "backends/cuda/runtime/compile/kernel_id.hpp"

namespace opx::cuda {

namespace skeletons {
inline constexpr Skeleton edit_matrix{"edit_matrix", "EditArguments", nullptr};
inline constexpr Skeleton find_in_matrix{"find_in_matrix", "FindArguments", nullptr};
inline constexpr Skeleton survey_matrix{"survey_matrix", "SurveyArguments", nullptr};
inline constexpr Skeleton judge_matrix{"judge_matrix", "JudgeArguments", nullptr};
inline constexpr Skeleton count_pivots_from_zero{"count_pivots_from_zero", "PivotArguments", nullptr};
inline constexpr Skeleton swap_rows{"swap_rows", "PivotArguments", nullptr};
}  // namespace skeletons

}  // namespace opx::cuda
