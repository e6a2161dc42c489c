// The members of Array that hand elements to the host.

#include "array/convert.hpp"
#include "array/refusal.hpp"
#include "array/state.hpp"
#include "ops/copies.hpp"
#include "opx/creation.hpp"
#include "support/float_mode.hpp"

namespace opx {
namespace {

void read_element(const Array& array, std::int64_t offset, DType dtype, void* value) {
  synchronize();
  const ArrayState& state = state_of(array);
  const DefaultFloatMode float_mode;
  convert_element(state.host_data(Access::read) + offset * size_of(state.dtype), state.dtype, value, dtype);
}

}  // namespace

void* Array::host_pointer(DType dtype, bool writable, Site site) const {
  const ArrayState& state = state_for("data", *this, site);
  if (dtype != state.dtype) {
    refuse<DTypeError>("data(" + describe(*this) + ")", site,
                       fmt::format("the pointer's type is {}, but the elements are {}. Ask for that type, or "
                                   "convert with astype or to_vector.",
                                   to_string(dtype), to_string(state.dtype)));
  }
  if (writable && state.read_only) {
    refuse<ShapeError>("data(" + describe(*this) + ")", site,
                       "the array is read-only, since it wraps a const pointer. Ask for data<const T>().");
  }
  synchronize();
  return state.host_data(writable ? Access::write : Access::read);
}

void Array::read_item(DType dtype, void* value, Site site) const {
  if (state_for("item", *this, site).layout.size != 1) {
    refuse<ShapeError>("item(" + describe(*this) + ")", site,
                       fmt::format("it has {} elements, not one. Use at or to_vector.", size()));
  }
  read_element(*this, 0, dtype, value);
}

void Array::read_at(const Dims& index, DType dtype, void* value, Site site) const {
  const Layout& layout = state_for("at", *this, site).layout;
  bool valid = index.size() == layout.rank();
  std::int64_t offset = 0;
  for (std::size_t axis = 0; valid && axis < layout.rank(); ++axis) {
    const std::optional<std::size_t> place =
        wrap_index(index[axis], static_cast<std::size_t>(layout.shape[axis]));
    valid = place.has_value();
    offset += static_cast<std::int64_t>(place.value_or(0)) * layout.strides[axis];
  }
  if (!valid) {
    refuse<ShapeError>(
        "at(" + describe(*this) + ")", site,
        fmt::format("there is no element {}. Give each of the {} axes an index below its extent.",
                    to_string(index), rank()));
  }
  read_element(*this, offset, dtype, value);
}

void Array::read_all(DType dtype, void* values, Site site) const {
  const Dims& extents = state_for("to_vector", *this, site).layout.shape;
  copy_converting(to(Device::cpu(), site), wrap(values, dtype, extents, {}, {}, site), site);
  synchronize();
}

}  // namespace opx
