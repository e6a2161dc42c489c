#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include <opx/opx.hpp>

#include "support/view.hpp"

namespace opx_test {

using Indices = opx::test::Shape;
using opx::test::index_of;
using opx::test::size_of;

inline std::int64_t ravel(const Indices& index, const Indices& shape) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

/// A reference for views that uses no strides: it lists each element's value and offset, in row-major order.
struct ViewModel {
  Indices shape;
  std::vector<double> values;
  Indices offsets;

  static ViewModel counting(const Indices& shape) {
    ViewModel model{shape, std::vector<double>(static_cast<std::size_t>(size_of(shape))), {}};
    std::iota(model.values.begin(), model.values.end(), 0.0);
    return model.copied();
  }

  [[nodiscard]] ViewModel copied() const {
    ViewModel model{shape, values, Indices(values.size())};
    std::iota(model.offsets.begin(), model.offsets.end(), 0);
    return model;
  }

  /// Whether some strides give these offsets, so that a view can have this shape. The model must not be
  /// empty.
  [[nodiscard]] bool has_strides() const {
    for (std::int64_t position = 0; position < std::ssize(offsets); ++position) {
      const Indices index = index_of(position, shape);
      std::int64_t offset = offsets[0];
      std::int64_t unit = 1;
      for (std::size_t axis = shape.size(); axis-- > 0; unit *= shape[axis]) {
        if (index[axis] > 0) offset += index[axis] * (offsets[unit] - offsets[0]);
      }
      if (offset != offsets[position]) return false;
    }
    return true;
  }

  /// `source` turns an index of the new view into one of this view.
  [[nodiscard]] ViewModel gather(const Indices& new_shape,
                                 const std::function<Indices(Indices)>& source) const {
    ViewModel model{new_shape, {}, {}};
    for (std::int64_t position = 0; position < size_of(new_shape); ++position) {
      const std::int64_t from = ravel(source(index_of(position, new_shape)), shape);
      model.values.push_back(values[from]);
      model.offsets.push_back(offsets[from]);
    }
    return model;
  }

  [[nodiscard]] ViewModel slice(std::int64_t axis, const opx::Slice& range) const {
    const std::int64_t extent = shape[axis];
    const bool forward = range.step > 0;
    const std::int64_t low = forward ? 0 : -1;
    const std::int64_t high = low + extent;
    const auto clip = [&](std::int64_t i) { return std::clamp(i < 0 ? i + extent : i, low, high); };
    std::int64_t next = forward ? low : high;
    std::int64_t stop = forward ? high : low;
    if (range.start) next = clip(*range.start);
    if (range.stop) stop = clip(*range.stop);
    Indices kept;
    for (; forward ? next < stop : next > stop; next += range.step) kept.push_back(next);

    Indices new_shape = shape;
    new_shape[axis] = std::ssize(kept);
    return gather(new_shape, [&](Indices index) {
      index[axis] = kept[index[axis]];
      return index;
    });
  }

  [[nodiscard]] ViewModel permute(const Indices& axes) const {
    return pick_axes(axes, Indices(shape.size()));
  }

  [[nodiscard]] ViewModel diagonal(std::int64_t offset) const {
    Indices rows;
    for (std::int64_t row = 0; row < shape[shape.size() - 2]; ++row) {
      if (row + offset >= 0 && row + offset < shape.back()) rows.push_back(row);
    }
    Indices new_shape(shape.begin(), shape.end() - 1);
    new_shape.back() = std::ssize(rows);
    return gather(new_shape, [&](Indices index) {
      index.back() = rows[index.back()];
      index.push_back(index.back() + offset);
      return index;
    });
  }

  [[nodiscard]] ViewModel broadcast_to(const Indices& new_shape) const {
    return gather(new_shape, [&](Indices index) {
      index.erase(index.begin(), index.end() - std::ssize(shape));
      for (std::size_t axis = 0; axis < shape.size(); ++axis) index[axis] %= shape[axis];
      return index;
    });
  }

  [[nodiscard]] std::int64_t tad_count(const Indices& axes) const { return size_of(without(axes)); }

  [[nodiscard]] ViewModel tad(std::int64_t number, Indices axes) const {
    std::sort(axes.begin(), axes.end());
    axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
    return pick_axes(axes, index_of(number, without(axes)));
  }

 private:
  [[nodiscard]] Indices without(const Indices& axes) const {
    Indices others = shape;
    for (const std::int64_t axis : axes) others[axis] = 1;
    return others;
  }

  /// Returns the view along `axes`, in that order, with the other axes held at their indices in `fixed`.
  [[nodiscard]] ViewModel pick_axes(const Indices& axes, Indices fixed) const {
    Indices new_shape;
    for (const std::int64_t axis : axes) new_shape.push_back(shape[axis]);
    return gather(new_shape, [&](const Indices& index) {
      for (std::size_t i = 0; i < axes.size(); ++i) fixed[axes[i]] = index[i];
      return fixed;
    });
  }
};

}  // namespace opx_test
