#include "linalg/equilibration.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "backends/wide_matrix.hpp"

namespace opx::linalg {
namespace {

/// Finds the cheapest assignment of rows to columns by the Hungarian method, where an element costs minus its
/// logarithm. The prices of a row and a column never add up to more than their element's cost, so they scale
/// it to 1 at most, and an assigned element to 1.
class Assignment {
 public:
  explicit Assignment(const Matrix& matrix)
      : order_(static_cast<std::size_t>(matrix.rows)),
        costs_(order_ * order_),
        row_prices_(order_),
        column_prices_(order_),
        row_of_(order_, nobody) {
    for_each_element({matrix}, [&](std::int64_t row, std::int64_t column) {
      const double magnitude = magnitude_of(read_element(matrix, row, column));
      costs_[row * order_ + column] =
          magnitude == 0 ? cost_of_zero : static_cast<int>(std::floor(-std::log2(magnitude) * steps_per_bit));
    });
    set_first_prices();
    // A row that can't be assigned shows that the zeros alone make the matrix singular.
    for (std::size_t row = 0; row < order_ && assign(row);) ++row;
  }

  [[nodiscard]] Scaling scaling() const { return {exponents_of(row_prices_), exponents_of(column_prices_)}; }

 private:
  using Price = std::int64_t;

  static constexpr double steps_per_bit = 64;
  static constexpr int cost_of_zero = std::numeric_limits<int>::max();
  static constexpr Price unreachable = std::numeric_limits<Price>::max();
  static constexpr std::size_t nobody = std::numeric_limits<std::size_t>::max();

  static std::vector<int> exponents_of(const std::vector<Price>& prices) {
    std::vector<int> exponents(prices.size());
    std::ranges::transform(prices, exponents.begin(), [](Price price) {
      return static_cast<int>(std::lround(static_cast<double>(price) / steps_per_bit));
    });
    return exponents;
  }

  /// Returns an element's cost minus the prices of its row and column.
  [[nodiscard]] Price slack(std::size_t row, std::size_t column) const {
    const int cost = costs_[row * order_ + column];
    return cost == cost_of_zero ? unreachable : cost - row_prices_[row] - column_prices_[column];
  }

  void set_first_prices() {
    std::vector<Price> least(order_, unreachable);
    for (std::size_t row = 0; row < order_; ++row) {
      const int cheapest = *std::min_element(&costs_[row * order_], &costs_[row * order_] + order_);
      row_prices_[row] = cheapest == cost_of_zero ? 0 : cheapest;
      for (std::size_t column = 0; column < order_; ++column)
        least[column] = std::min(least[column], slack(row, column));
    }
    std::ranges::replace_copy(least, column_prices_.begin(), unreachable, Price{0});
  }

  /// Finds the shortest path from the row to a free column by Dijkstra's method, and moves each row on it.
  bool assign(std::size_t start) {
    std::vector<Price> distances(order_, unreachable);
    std::vector<std::size_t> previous(order_, nobody);
    std::vector<char> settled(order_, 0);
    std::size_t column = nobody;
    Price reached = 0;
    for (std::size_t row = start; row != nobody; row = row_of_[column]) {
      std::size_t nearest = nobody;
      for (std::size_t next = 0; next < order_; ++next) {
        if (settled[next] != 0) continue;
        if (const Price step = slack(row, next); step != unreachable && reached + step < distances[next]) {
          distances[next] = reached + step;
          previous[next] = column;
        }
        if (nearest == nobody || distances[next] < distances[nearest] ||
            (distances[next] == distances[nearest] && row_of_[next] == nobody))
          nearest = next;
      }
      column = nearest;
      reached = distances[column];
      if (reached == unreachable) return false;
      settled[column] = 1;
    }
    row_prices_[start] += reached;
    for (std::size_t passed = 0; passed < order_; ++passed) {
      if (settled[passed] == 0 || passed == column) continue;
      row_prices_[row_of_[passed]] += reached - distances[passed];
      column_prices_[passed] -= reached - distances[passed];
    }
    for (; column != nobody; column = previous[column])
      row_of_[column] = previous[column] == nobody ? start : row_of_[previous[column]];
    return true;
  }

  std::size_t order_;
  /// The costs in row-major order, in units of 1 / `steps_per_bit` of a bit.
  std::vector<int> costs_;
  std::vector<Price> row_prices_;
  std::vector<Price> column_prices_;
  /// The row that each column is assigned to.
  std::vector<std::size_t> row_of_;
};

}  // namespace

std::vector<int> scale_columns(const Matrix& matrix, int target) {
  std::vector<double> greatest(static_cast<std::size_t>(matrix.columns));
  for_each_element({matrix}, [&](std::int64_t row, std::int64_t column) {
    greatest[column] = std::max(greatest[column], magnitude_of(read_element(matrix, row, column)));
  });
  std::vector<int> exponents(greatest.size());
  std::ranges::transform(greatest, exponents.begin(), [&](double magnitude) {
    return magnitude > 0 ? target - std::ilogb(magnitude) : 0;
  });
  scale_elements({matrix}, [&](std::int64_t /*row*/, std::int64_t column) { return exponents[column]; });
  return exponents;
}

Scaling equilibrate(const Matrix& matrix) {
  Scaling scaling = Assignment(matrix).scaling();
  scale_elements({matrix}, [&](std::int64_t row, std::int64_t column) {
    return scaling.rows[row] + scaling.columns[column];
  });
  return scaling;
}

}  // namespace opx::linalg
