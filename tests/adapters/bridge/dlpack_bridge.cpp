#include <opx/adapters/dlpack.hpp>

/// Takes ownership of the tensor, and returns its transpose over the same memory.
extern "C" DLManagedTensor* transposed(DLManagedTensor* tensor) {
  return opx::to_dlpack(opx::from_dlpack(tensor).transpose());
}
