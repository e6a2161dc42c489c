#include "executioner/matrices.hpp"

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

void require_blas_extent(const Call& call, std::int64_t extent, std::string_view owner) {
  if (extent <= max_blas_extent) return;
  call.refuse<ShapeError>("{} has an extent of {}, but BLAS counts in 32 bits, up to {}. Work in slices.",
                          owner, extent, max_blas_extent);
}

}  // namespace opx
