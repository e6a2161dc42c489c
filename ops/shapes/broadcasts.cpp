// These functions give shapes and views, and run no op.

#include <utility>

#include "array/refusal.hpp"
#include "array/state.hpp"
#include "opx/shapes.hpp"

namespace opx {
namespace {

Dims shape_common_to(const char* asked, const std::vector<Dims>& shapes, const Site& site) {
  Dims common;
  for (const Dims& shape : shapes) {
    if (const auto problem = shape_problem(shape)) refuse<ShapeError>(asked, site, *problem);
    std::optional<Dims> both = broadcast_shapes(common, shape);
    if (!both) {
      refuse<ShapeError>(
          asked, site,
          fmt::format("{} and {} don't broadcast. Counted from the last axis, extents must be equal or 1.",
                      to_string(common), to_string(shape)));
    }
    common = std::move(*both);
  }
  if (const auto problem = shape_problem(common)) refuse<ShapeError>(asked, site, *problem);
  return common;
}

}  // namespace

Dims broadcast_shapes(const std::vector<Dims>& shapes, Site site) {
  return shape_common_to("broadcast_shapes", shapes, site);
}

std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays, Site site) {
  std::vector<Dims> shapes;
  shapes.reserve(arrays.size());
  for (const Array& array : arrays) shapes.push_back(state_for("broadcast_arrays", array, site).layout.shape);
  const Dims common = shape_common_to("broadcast_arrays", shapes, site);
  std::vector<Array> views = arrays;
  for (Array& view : views) view = view.broadcast_to(common, site);
  return views;
}

std::vector<Array> meshgrid(const std::vector<Array>& vectors, const MeshgridOptions& options, Site site) {
  const bool swaps = options.indexing == Indexing::xy && vectors.size() > 1;
  const auto axis_of_vector = [swaps](std::size_t i) { return swaps && i < 2 ? 1 - i : i; };
  const Dims all_zero = std::vector<std::int64_t>(vectors.size(), 0);
  Dims shape = all_zero;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    if (state_for("meshgrid", vectors[i], site).layout.rank() != 1) {
      refuse<ShapeError>("meshgrid", site,
                         fmt::format("vectors[{}] is {}. Reshape it to one axis.", i, describe(vectors[i])));
    }
    shape[axis_of_vector(i)] = vectors[i].size();
  }
  if (const auto problem = shape_problem(shape)) refuse<ShapeError>("meshgrid", site, *problem);
  std::vector<Array> grids = vectors;
  for (std::size_t i = 0; i < grids.size(); ++i) {
    Dims strides = all_zero;
    strides[axis_of_vector(i)] = vectors[i].strides()[0];
    grids[i] = make_view(vectors[i], {shape, std::move(strides)});
  }
  return grids;
}

}  // namespace opx
