#pragma once

// Which kernel a plan needs, and its source.

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "array/elements/dtypes.hpp"

namespace opx::cuda {

struct KernelId;

/// A function template of backends/cuda/kernels/, which takes one struct of arguments.
struct Skeleton {
  const char* name;
  const char* arguments;
  /// What stands between its angle brackets. Null if it has none.
  std::string (*template_arguments)(const KernelId& id);
  /// What those need that isn't in `common_source`.
  std::string (*definitions)(const KernelId& id) = nullptr;
};

/// Plans whose kernels would give the same bits should share one. Ids that differ must differ in their
/// source.
struct KernelId {
  using Key = std::pair<const Skeleton*, std::uint64_t>;

  const Skeleton* skeleton;
  /// These mean what the skeleton makes of them.
  std::array<DType, 3> types{};
  std::uint32_t variant = 0;

  [[nodiscard]] Key key() const;
  /// As profilers show it: "opx_map_Apply_Add_float".
  [[nodiscard]] std::string name() const;
  /// What follows `common_source`.
  [[nodiscard]] std::string entry_source() const;
};

/// As a kernel's source spells it.
const char* type_name(DType dtype);
/// The template arguments of a skeleton that has just the first type.
std::string first_type(const KernelId& id);

inline constexpr Skeleton write_skeleton{"write", "WriteArguments", nullptr};
inline KernelId write_kernel() { return {&write_skeleton}; }

/// backends/cuda/kernels/all.inc, as the build has put it together.
extern const char* const common_source;

}  // namespace opx::cuda
