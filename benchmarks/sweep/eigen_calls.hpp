#pragma once

#include <cstdint>
#include <map>
#include <string>

/// Eigen's side of the sweep. Its sizes are known only at run time, except in batches of 3×3 and 4×4.
namespace sweep::eigen {

/// `count` matrices that follow each other in memory. A vector is one row.
struct Matrices {
  void* data = nullptr;
  std::int64_t count = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
};

struct Arguments {
  Matrices x;
  Matrices y;
  Matrices z;
  void* out = nullptr;
};

using Call = void (*)(const Arguments&);

/// A key is one of `opx_calls`, a colon, and one of the layouts of cases.py, which says how the operands lie.
using Calls = std::map<std::string, Call>;

// Both functions are defined for float and double.

template <class T>
Calls array_calls();
template <class T>
Calls matrix_calls();

void set_threads(int threads);

}  // namespace sweep::eigen
