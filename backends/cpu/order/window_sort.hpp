#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <cstddef>
#include <cstdint>

namespace opx::cpu {

/// VQSort is given only integers, so its treatment of NaN and -0 doesn't matter, and its random pivots can't
/// change a result. It keeps no state that threads or a forked child would share.
template <class Key>
void vqsort(Key* keys, std::int64_t count) {
  hwy::Sorter()(keys, static_cast<std::size_t>(count), hwy::SortAscending());
}

/// Sorts the keys and returns true, if their number and the instruction set let it be faster than VQSort.
bool try_window_sort(std::int32_t* keys, std::int64_t count);

}  // namespace opx::cpu
