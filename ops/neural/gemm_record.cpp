#include "ops/neural/gemm_record.hpp"

#include <algorithm>

#include "executioner/matrices.hpp"

namespace opx::layers {

profiler::BlasCall gemm_record(const Execution& execution, const Array& z, DType dtype,
                               std::array<std::int64_t, 3> sizes, std::int64_t items) {
  constexpr std::array named{DType::f16, DType::bf16, DType::f32, DType::f64};
  constexpr std::array single{"hgemm", "bgemm", "sgemm", "dgemm"};
  constexpr std::array batched{"hgemm_batch", "bgemm_batch", "sgemm_batch", "dgemm_batch"};
  const auto place = static_cast<std::size_t>(std::find(named.begin(), named.end(), dtype) - named.begin());
  const auto& inputs = execution.call().inputs;
  const auto [m, n, k] = sizes;
  return {items == 1 ? single[place] : batched[place],
          sizes,
          // Both ops multiply by the transpose of their second operand.
          {order_letter(*inputs[0].array), order_letter(*inputs[1].array, true), order_letter(z)},
          items,
          flops::gemm({static_cast<double>(m), static_cast<double>(n), static_cast<double>(k)}) *
              static_cast<double>(items)};
}

}  // namespace opx::layers
