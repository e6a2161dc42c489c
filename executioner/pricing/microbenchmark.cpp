#include "executioner/pricing/microbenchmark.hpp"

#include <utility>

#include "array/elements/convert.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"

namespace opx {
namespace {

constexpr const char* microbenchmark_name = "timing";

void fill_with(double value, const Array& target) {
  Array number = allocate(target.dtype(), {}, Order::c, Device::cpu(), microbenchmark_name, {});
  convert_element(&value, DType::f64, state_of(number).address(), target.dtype());
  const Array resident = settle(std::move(number), target.device(), microbenchmark_name, {});
  on_behalf_of(microbenchmark_name, {}, [&] {
    if (!is_cpu(target.device())) bring_to_device(state_of(resident), {});
    copy_unobserved(resident, target);
  });
}

}  // namespace

double bytes_of(const profiler::OperandSample& sample) {
  auto bytes = static_cast<double>(size_of(sample.dtype));
  for (const std::int64_t extent : sample.shape) bytes *= static_cast<double>(extent);
  return bytes;
}

double bytes_spanned(const profiler::OperandSample& sample) {
  const Layout layout(sample.shape, sample.strides);
  return static_cast<double>(layout.highest - layout.lowest + 1) * static_cast<double>(size_of(sample.dtype));
}

Array synthetic_operand(const profiler::OperandSample& sample, Device device) {
  const Layout layout(sample.shape, sample.strides);
  const Array memory =
      allocate(sample.dtype, {layout.highest - layout.lowest + 1}, Order::c, device, microbenchmark_name, {});
  fill_with(1, memory);
  Array array = make_view(memory, layout, -layout.lowest);
  if (layout.rank() == 2 && layout.shape[0] == layout.shape[1] && dtypes::inexact.has(sample.dtype)) {
    const std::int64_t step = layout.strides[0] + layout.strides[1];
    if (step != 0) fill_with(2, make_view(array, {{layout.shape[0]}, {step}}));
  }
  return array;
}

std::function<void()> microbenchmark_of(const ReplayableCall& replayable, std::vector<Array> arrays,
                                        Attributes options, DType dtype, Device device,
                                        std::function<void(std::vector<Array>& inputs)> renew) {
  options.insert(replayable.options.begin(), replayable.options.end());
  if (replayable.has_out) {
    // Other ops would drive their operand out of range, and so onto another path.
    const bool stays_in_place = replayable.in_place && replayable.op->op_class == OpClass::pairwise;
    options["out"] = stays_in_place ? arrays[*replayable.in_place] : arrays.back();
    arrays.pop_back();
  }
  if (replayable.lacks_operand)
    arrays.push_back(synthetic_operand({.dtype = dtype, .shape = {}, .strides = {}}, device));
  return [name = replayable.op->name, arrays = std::move(arrays), options = std::move(options),
          renew = std::move(renew)]() mutable {
    renew(arrays);
    execute(name, arrays, options);
  };
}

std::string signature_of(const std::string& op, const Samples& arrays) {
  std::string signature = op;
  for (const profiler::OperandSample& array : arrays)
    signature += ' ' + to_string(array.dtype) + to_string(array.shape) + to_string(array.strides);
  return signature;
}

}  // namespace opx
