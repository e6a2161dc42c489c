#include <opx/adapters/dlpack.hpp>

/// Takes a tensor, and gives one of its transpose.
extern "C" DLManagedTensor* transposed(DLManagedTensor* tensor) {
  return opx::to_dlpack(opx::from_dlpack(tensor).transpose());
}
