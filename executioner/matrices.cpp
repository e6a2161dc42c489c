#include "executioner/matrices.hpp"

#include <cstdlib>

#include "array/state.hpp"
#include "executioner/planner.hpp"

namespace opx {

Matrix matrix_of(const Array& array) {
  const ArrayState& state = state_of(array);
  const Layout& layout = state.layout;
  View view;
  point_at(view, state);
  const std::size_t rank = layout.rank();
  const std::int64_t* const shape = layout.shape.end();
  const std::int64_t* const strides = layout.strides.end();
  if (rank == 0) return {view, 1, 1, 1, 1};
  if (rank == 1) return {view, shape[-1], 1, strides[-1], 1};
  return {view, shape[-2], shape[-1], strides[-2], strides[-1], rank > 2 && shape[-3] > 1 ? strides[-3] : 0};
}

char order_letter(const Array& array, bool transposed) {
  const Layout& layout = layout_of(array);
  if (layout.rank() <= 2 && !transposed) return layout.order == StrideOrder::f ? 'F' : 'C';
  if (layout.rank() < 2 || layout.shape[-2] <= 1 || layout.shape[-1] <= 1) return 'C';
  return (std::abs(layout.strides[-2]) < std::abs(layout.strides[-1])) != transposed ? 'F' : 'C';
}

void require_blas_extent(const Call& call, std::int64_t extent, std::string_view owner) {
  if (extent <= max_blas_extent) return;
  call.refuse<ShapeError>("{} has an extent of {}, but BLAS counts in 32 bits, up to {}. Work in slices.",
                          owner, extent, max_blas_extent);
}

}  // namespace opx
