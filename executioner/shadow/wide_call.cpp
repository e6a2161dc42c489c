#include "executioner/shadow/wide_call.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "array/elements/constant.hpp"
#include "array/spare_arrays.hpp"
#include "backends/cpu/twins/twin_kernels.hpp"
#include "executioner/options/named_call.hpp"
#include "executioner/shadow/difference.hpp"
#include "opx/config.hpp"

namespace opx::shadow {
namespace {

/// A large matrix of 16-bit floats becomes f32 in panels of this size.
constexpr std::int64_t panel_elements = 64 << 10;
/// With more rows than these, BLAS gains more than it costs to widen the matrix. The second is for one whose
/// outputs are contiguous.
constexpr std::int64_t most_rows_by_dots = 64;
constexpr std::int64_t most_rows_by_columns = 12;

/// Returns x * weight^T, for an f64 matrix x in C order. One of the weight's strides is 1.
Array product_in_place(const Array& x, const Array& weight) {
  const Dims shape{x.shape()[0], weight.shape()[0]};
  const std::int64_t size = shape[0] * shape[1];
  Array z = make_dense_array(allocate_host_buffer(static_cast<std::size_t>(size) * sizeof(double)),
                             DType::f64, shape, Order::c);
  auto* const sums = reinterpret_cast<double*>(state_of(z).address());
  std::fill_n(sums, size, 0.0);
  const int axis = weight.strides()[1] == 1 ? 0 : 1;
  const std::int64_t extent = weight.shape()[axis];
  const bool is_f32 = weight.dtype() == DType::f32;
  const std::int64_t step =
      is_f32 ? extent : std::max<std::int64_t>(1, panel_elements * threads() / weight.shape()[1 - axis]);
  for (std::int64_t start = 0; start < extent; start += step) {
    Array panel = weight.slice(axis, {start, std::min(start + step, extent)});
    if (!is_f32) panel = panel.astype(DType::f32);
    cpu::add_twin_product(
        {.x = reinterpret_cast<const double*>(state_of(x).address()) + (axis == 1 ? start : 0),
         .weight = reinterpret_cast<const float*>(state_of(panel).address()),
         .z = sums + (axis == 0 ? start : 0),
         .rows = shape[0],
         .inputs = panel.shape()[1],
         .outputs = panel.shape()[0],
         .output_stride = panel.strides()[0],
         .input_stride = panel.strides()[1],
         .x_stride = x.shape()[1],
         .z_stride = shape[1]},
        threads());
  }
  return z;
}

/// Serves a product of a few rows and a large narrow matrix, which would take longer to widen than to
/// multiply. Returns a handle to nothing for any other call.
Array try_product_in_place(std::string_view op, const std::vector<Array>& operands,
                           const Attributes& attributes) {
  const bool is_gemv = op == "linalg.gemv";
  if (!is_gemv && op != "linear" && op != "linalg.gemm") return {};
  const Array& x = operands[is_gemv ? 1 : 0];
  const Array& matrix = operands[is_gemv ? 0 : 1];
  if (!narrow_dtypes.has(matrix.dtype()) || matrix.dtype() == DType::c64 || matrix.rank() != 2 ||
      matrix.size() <= most_widened_elements || attributes.contains("out") ||
      number_in(attributes, "alpha", 1) != 1 || number_in(attributes, "beta", 0) != 0)
    return {};
  const bool is_transposed = is_gemv ? *attributes.at("trans").get_if<bool>() : op != "linear";
  const Array weight = is_transposed ? matrix.transpose() : matrix;
  const std::int64_t rows = x.size() / weight.shape()[1];
  const bool by_dots = weight.strides()[1] == 1;
  if ((!by_dots && weight.strides()[0] != 1) || rows == 0 ||
      rows > (by_dots ? most_rows_by_dots : most_rows_by_columns))
    return {};

  Dims shape = x.shape();
  shape[shape.size() - 1] = weight.shape()[0];
  Array z =
      product_in_place(in_c_order(widened(x)).reshape({rows, weight.shape()[1]}), weight).reshape(shape);
  if (op != "linear") return z;
  if (const auto bias = attributes.find("bias"); bias != attributes.end())
    z = execute("add", {z, *bias->second.get_if<Array>()})[0];
  const std::string& activation = *attributes.at("activation").get_if<std::string>();
  if (activation == "gelu_tanh") return execute("gelu", {z}, {{"approximate", "tanh"}})[0];
  return activation == "none" ? z : execute(activation, {z})[0];
}

/// Widens an array or a dtype. If it were inlined, g++ would warn of the variant's other members.
[[gnu::noinline]] Attribute wide_attribute(const Attribute& value) {
  if (const auto* const array = value.get_if<Array>()) return widened(*array);
  return wide_dtype(*value.get_if<DType>());
}

}  // namespace

Array new_wide_array(const Layout& shaped_as) {
  const std::int64_t size = shaped_as.size;
  if (SpareArrays::serves(DType::f64, size)) {
    if (const ArrayState* const spare = SpareArrays::make(DType::f64, shaped_as.shape, size))
      return detail::ArrayAccess::adopt(spare);
  }
  return make_dense_array(allocate_host_buffer(static_cast<std::size_t>(size) * sizeof(double)), DType::f64,
                          shaped_as.shape, Order::c);
}

Array widened(const Array& x) {
  const ArrayState& state = state_of(x);
  if (!narrow_dtypes.has(state.dtype)) return x;
  if (state.dtype != DType::f32 || state.layout.ews != 1 ||
      !SpareArrays::serves(DType::f64, state.layout.size))
    return x.astype(wide_dtype(state.dtype));
  // For a small array, the op would take several times as long.
  Array wide = new_wide_array(state.layout);
  cpu::widen_to_twins(reinterpret_cast<const float*>(state.address()),
                      reinterpret_cast<double*>(state_of(wide).address()), state.layout.size);
  if (state.layout.dense_c) return wide;
  return make_view(wide, state.layout);
}

double number_in(const Attributes& attributes, std::string_view name, double otherwise) {
  const auto found = attributes.find(name);
  const Scalar* const number = found != attributes.end() ? found->second.get_if<Scalar>() : nullptr;
  if (number == nullptr) return otherwise;
  const std::optional<Constant> real = to_constant(*number, DType::f64);
  return real ? real->as<double>() : NAN;
}

std::vector<Array> run_wide(const Op& op, std::vector<Array> operands, Attributes attributes) {
  for (auto& [name, value] : attributes) {
    if (value.get_if<Array>() != nullptr || value.get_if<DType>() != nullptr) value = wide_attribute(value);
  }
  if (const Array product = try_product_in_place(op.name, operands, attributes); product.has_value())
    return {product};
  for (Array& operand : operands) operand = widened(operand);
  NamedCall call(op, operands, attributes, Site::here());
  return op.by_name.run(call);
}

}  // namespace opx::shadow
