#pragma once

// Reading a GPU array waits for the thread's queued ops, and so may throw their `Panic`.

#include <cstdint>

#include "array/elements/constant.hpp"
#include "opx/array.hpp"

namespace opx {

/// Returns the elements as a CPU array, which shares the memory if that is on the host and is a copy if not.
Array on_host(const char* asked, const Array& array, const Site& site);

/// Reads a few elements, without bringing over all of a large array.
class ElementReader {
 public:
  ElementReader(const char* asked, const Array& array, const Site& site);

  /// `offset` counts elements from element 0.
  [[nodiscard]] Constant at(std::int64_t offset) const;

 private:
  const char* asked_;
  Site site_;
  Array array_;
};

}  // namespace opx
