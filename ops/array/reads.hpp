#pragma once

// Reading waits for the thread's queued ops if the array is a GPU's, and so may throw their `Panic`.

#include <cstdint>

#include "array/elements/constant.hpp"
#include "opx/array.hpp"

namespace opx {

/// The elements as an array of the CPU's: the same memory if it is the host's, else a copy.
Array on_host(const char* asked, const Array& array, const Site& site);

/// Reads a few elements, without bringing over all of a large array.
class ElementReader {
 public:
  ElementReader(const char* asked, const Array& array, const Site& site);

  /// `offset` is from element 0, in elements.
  [[nodiscard]] Constant at(std::int64_t offset) const;

 private:
  const char* asked_;
  Site site_;
  Array array_;
};

}  // namespace opx
