#pragma once

// `cblas_?gemm_batch` takes groups of products. The products of one group share their sizes and factors.

#include <functional>

#include "routine.hpp"

namespace opx::preload {

class Batch {
 public:
  Batch(const Routine& routine, const Arguments& arguments, bool wide)
      : routine_(routine), words_(arguments.words), wide_(wide) {}

  /// Calls `visit(arguments, items)` for each group, with `cblas_?gemm`'s arguments for its first product.
  void for_each_group(const std::function<void(const Arguments&, Index)>& visit) const;
  /// Calls `visit(arguments, place)` for each product.
  void for_each_item(const std::function<void(const Arguments&, Index)>& visit) const;

 private:
  [[nodiscard]] Index group_count() const;
  [[nodiscard]] Index integer(std::size_t argument, Index group) const;
  [[nodiscard]] Arguments product(Index group, Index item) const;

  const Routine& routine_;
  const decltype(Arguments::words)& words_;
  bool wide_;
};

}  // namespace opx::preload
