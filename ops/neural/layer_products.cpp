#include "ops/neural/layer_products.hpp"

#include <algorithm>
#include <new>

#include "executioner/movement.hpp"

namespace opx::layers {

Array for_blas(Execution& execution, const Array& array, DType dtype) {
  const Matrix matrix = matrix_of(array);
  const Dims& strides = array.strides();
  const bool runs_forwards =
      std::all_of(strides.begin(), strides.end() - 2, [](std::int64_t stride) { return stride >= 0; });
  if (array.dtype() == dtype) {
    if (runs_forwards && (matrix.lies_in(Order::c) || matrix.lies_in(Order::f))) return array;
    execution.note_copy(array);
  }
  return dense_copy(execution, array, dtype);
}

void multiply_unchecked(Execution& execution, const BlasPlan& plan) {
  try {
    execution.run_unchecked(plan);
  } catch (const std::bad_alloc&) {
    execution.call().refuse<DeviceError>(
        "the host is out of memory for the product's workspace. Free other arrays.");
  } catch (const DeviceFault& fault) {
    execution.call().refuse<DeviceError>("{}", fault.what());
  }
}

}  // namespace opx::layers
