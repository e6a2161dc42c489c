#include "linalg/normalised.hpp"

#include <algorithm>
#include <cmath>

#include "backends/formula_id.hpp"
#include "backends/wide_matrix.hpp"

namespace opx::linalg {

void scale_by_powers(BlasJob& job, const Array& x, const Array& z, Over over, const ExponentOf& exponent) {
  if (x.size() == 0) return;
  const std::int64_t items = items_in(x);
  const std::int64_t columns = over == Over::each_column ? x.shape()[-1] : 1;
  const Array target = parts_of_elements(z);
  // A power that the dtype can't hold is applied as several, which all move a value the same way.
  const int most = FloatRange(x.dtype()).max_exponent - 2;
  bool is_done = false;
  for (int applied = 0; !is_done; applied += most) {
    is_done = true;
    const Array factors = host_array(job, shape_like(x, 1, columns), target.dtype());
    const Matrix all = matrix_of(factors);
    for (std::int64_t item = 0; item < items; ++item) {
      for (std::int64_t column = 0; column < columns; ++column) {
        const int wanted = exponent(item, column);
        const int rest = wanted - std::clamp(wanted, -applied, applied);
        write_element(all.item(item), 0, column, std::ldexp(1.0, std::clamp(rest, -most, most)));
        is_done = is_done && std::abs(rest) <= most;
      }
    }
    job.execution.map_unchecked(
        mapping_of<formulas::Multiply>(),
        {applied == 0 ? parts_of_elements(x) : target, parts_of_elements(to_device(job, factors))}, target);
  }
}

Normalised::Normalised(BlasJob& job, std::size_t place, Over over, ExponentRange range,
                       std::optional<DType> dtype) {
  const Array given = as_matrices(job.resident(place));
  matrix_ = column_major(job, given.shape(), dtype);
  if (given.size() == 0) return;
  const Array sizes = seen_from_host(job, reduce_parts(job, Reduction::norm_max, given, over));
  const Matrix all{matrix_of(sizes).view, sizes.size(), 1, 1};
  exponents_.resize(static_cast<std::size_t>(all.rows));
  for (std::int64_t i = 0; i < all.rows; ++i) {
    const double size = read_element(all, i, 0).real();
    if (!std::isfinite(size)) require_finite(job, place);
    const int own = size > 0 ? std::ilogb(size) : range.least;
    exponents_[i] = own - std::clamp(own, range.least, range.most);
  }
  item_step_ = matrix_of(sizes).item_stride;
  column_step_ = over == Over::each_column ? 1 : 0;
  const bool widens = given.dtype() != matrix_.dtype();
  if (widens) job.execution.copy(given, matrix_);
  scale_by_powers(job, widens ? matrix_ : given, matrix_, over,
                  [this](std::int64_t item, std::int64_t column) { return -exponent(item, column); });
}

}  // namespace opx::linalg
