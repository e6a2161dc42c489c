#include "backends/cuda/runtime/compile/kernel_id.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cuda/runtime/kernels/arguments.hpp"

namespace opx::cuda {
namespace {

std::string function_of(const KernelId& id) {
  const Skeleton& skeleton = *id.skeleton;
  if (skeleton.template_arguments == nullptr) return skeleton.name;
  return fmt::format("{}<{}>", skeleton.name, skeleton.template_arguments(id));
}

}  // namespace

const char* type_name(DType dtype) {
  constexpr std::array<const char*, storable_dtype_count> names{
      "bool",        "std::uint8_t", "std::uint16_t", "std::uint32_t",       "std::uint64_t",
      "std::int8_t", "std::int16_t", "std::int32_t",  "std::int64_t",        "Float16",
      "BFloat16",    "float",        "double",        "std::complex<float>", "std::complex<double>"};
  return names[index_of(dtype)];
}

std::string first_type(const KernelId& id) { return type_name(id.types[0]); }

KernelId::Key KernelId::key() const {
  std::uint64_t packed = variant;
  for (const DType type : types) packed = packed << 8U | index_of(type);
  return {skeleton, packed};
}

std::string KernelId::name() const {
  const std::string function = function_of(*this);
  std::string joined = "opx";
  // The loop appends each identifier of the function's name, without its namespaces.
  for (std::size_t begin = 0, end = 0; begin < function.size(); begin = end + 1) {
    end = std::min(function.find_first_of("<>,: ", begin), function.size());
    if (end > begin && function[end] != ':') joined += '_' + function.substr(begin, end - begin);
  }
  return joined;
}

std::string KernelId::entry_source() const {
  // Without the second argument of `__launch_bounds__`, ptxas spills registers to fit more blocks.
  return fmt::format(
      "namespace opx::cuda {{\n{4}inline void run_{0}(const {1}& arguments) {{ {2}(arguments); }}\n}}\n"
      "extern \"C\" __global__ void __launch_bounds__({3}, 1) {0}(const __grid_constant__ opx::cuda::{1} "
      "arguments) "
      "{{\n  opx::cuda::run_{0}(arguments);\n}}\n",
      name(), skeleton->arguments, function_of(*this), block_threads,
      skeleton->definitions != nullptr ? skeleton->definitions(*this) : "");
}

}  // namespace opx::cuda
