#include "io/conversion.hpp"

#include <fmt/format.h>

#include <cmath>
#include <complex>

#include "array/elements/convert.hpp"
#include "array/state.hpp"
#include "io/elements.hpp"
#include "support/process/float_mode.hpp"

namespace opx::io {
namespace {

/// This type holds every value of every dtype exactly.
using ExactValue = std::complex<long double>;

ExactValue exact_value(const char* element, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T /*type*/) -> ExactValue {
    const T value = *reinterpret_cast<const T*>(element);
    if constexpr (Half<T>) {
      return convert<float>(value);
    } else {
      return ExactValue(value);
    }
  });
}

bool is_same_number(long double x, long double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

bool has_overflowed(long double before, long double after) { return std::isinf(after) && after != before; }

bool is_only_rounded(ExactValue before, ExactValue after, DType dtype) {
  return dtypes::inexact.has(dtype) && (dtypes::complexes.has(dtype) || before.imag() == 0) &&
         !has_overflowed(before.real(), after.real()) && !has_overflowed(before.imag(), after.imag());
}

/// The index of the element that lies at `offset` in the memory of a dense array.
Dims index_at(const Array& dense, std::int64_t offset) {
  Dims index;
  for (std::size_t axis = 0; axis < dense.shape().size(); ++axis) {
    const std::int64_t extent = dense.shape()[axis];
    index.push_back(extent == 1 ? 0 : offset / dense.strides()[axis] % extent);
  }
  return index;
}

std::string text_of(ExactValue value, DType dtype) {
  const auto part = [&](long double number) {
    if (!dtypes::inexact.has(dtype)) return fmt::format("{:.0f}", number);
    return part_dtype(dtype) == DType::f64 ? fmt::format("{}", static_cast<double>(number))
                                           : fmt::format("{}", static_cast<float>(number));
  };
  return dtypes::complexes.has(dtype) ? fmt::format("({}, {})", part(value.real()), part(value.imag()))
                                      : part(value.real());
}

}  // namespace

void convert_loaded(NamedArray& loaded, DType dtype, Reading& reading) {
  const FileCall& call = reading.call;
  const DType stored = loaded.array.dtype();
  if (stored == dtype) return;
  if (stored == DType::utf8 || dtype == DType::utf8) {
    call.refuse<DTypeError>(
        fmt::format("it holds {}, and text and numbers don't convert. Leave out dtype.", to_string(stored)));
  }
  const Array before = dense_on_host(loaded.array, call);
  loaded.array = before.astype(dtype, call.site);
  // A wider float holds every value of a narrower one.
  if (dtypes::floats.has(stored) && dtypes::floats.has(dtype) && size_of(dtype) > size_of(stored)) return;

  // The two arrays are dense in the same order.
  const DefaultFloatMode float_mode;
  const char* const old_bytes = memory_of(before);
  const char* const new_bytes = memory_of(loaded.array);
  const std::int64_t size = before.size();
  std::int64_t rounded = 0;
  for (std::int64_t i = 0; i < size; ++i) {
    const ExactValue x = exact_value(old_bytes + i * size_of(stored), stored);
    const ExactValue y = exact_value(new_bytes + i * size_of(dtype), dtype);
    if (is_same_number(x.real(), y.real()) && is_same_number(x.imag(), y.imag())) continue;
    if (!is_only_rounded(x, y, dtype)) {
      call.refuse(fmt::format("element {} of {} is {}, {}", to_string(index_at(before, i)),
                              quoted_name(loaded.name), text_of(x, stored), unfit_value_problem(dtype)));
    }
    ++rounded;
  }
  if (rounded > 0) {
    reading.warn(fmt::format("reading {} as {} changes {} of the {} value(s) of {}.", to_string(stored),
                             to_string(dtype), rounded, size, quoted_name(loaded.name)));
  }
}

std::string unfit_value_problem(DType dtype) {
  return fmt::format(
      "which {} can't hold. Give the option dtype one that can or, to change such values on purpose, load "
      "without it and call astype.",
      to_string(dtype));
}

}  // namespace opx::io
