#include "ops/neural/gemm_record.hpp"

#include <algorithm>

namespace opx::layers {

profiler::BlasCall gemm_record(const Execution& execution, const Array& z, DType dtype,
                               std::array<std::int64_t, 3> sizes, std::int64_t items) {
  constexpr std::array named{DType::f16, DType::bf16, DType::f32, DType::f64};
  constexpr std::array single{"hgemm", "bgemm", "sgemm", "dgemm"};
  constexpr std::array batched{"hgemm_batch", "bgemm_batch", "sgemm_batch", "dgemm_batch"};
  const auto place = static_cast<std::size_t>(std::find(named.begin(), named.end(), dtype) - named.begin());
  const auto letter = [](const Array& array) { return array.order() == Order::f ? 'F' : 'C'; };
  const auto& inputs = execution.call().inputs;
  const auto [m, n, k] = sizes;
  return {items == 1 ? single[place] : batched[place],
          sizes,
          {letter(*inputs[0].array), letter(*inputs[1].array), letter(z)},
          items,
          flops::gemm({static_cast<double>(m), static_cast<double>(n), static_cast<double>(k)}) *
              static_cast<double>(items)};
}

}  // namespace opx::layers
