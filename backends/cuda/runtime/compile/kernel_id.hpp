#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "array/elements/dtypes.hpp"

namespace opx::cuda {

struct KernelId;

/// A device function or function template in this back end's .inc files. It takes one struct of arguments.
struct Skeleton {
  const char* name;
  const char* arguments;
  /// Returns the text between its angle brackets. This is null if it needs none.
  std::string (*template_arguments)(const KernelId& id);
  /// Returns the definitions that the template arguments need and `common_source` lacks.
  std::string (*definitions)(const KernelId& id) = nullptr;
};

/// Identifies a kernel. Plans whose kernels would give the same bits should share an id, and different ids
/// must have different sources.
struct KernelId {
  using Key = std::pair<const Skeleton*, std::uint64_t>;

  const Skeleton* skeleton;
  /// Each skeleton gives these two fields its own meaning.
  std::array<DType, 3> types{};
  std::uint32_t variant = 0;

  [[nodiscard]] Key key() const;
  /// Returns the name that profilers show, such as "opx_map_Apply_Add_float".
  [[nodiscard]] std::string name() const;
  /// Returns the kernel's entry point, which is appended to `common_source`.
  [[nodiscard]] std::string entry_source() const;
};

/// Returns the dtype's C++ type, as device code spells it.
const char* type_name(DType dtype);
/// Returns the template arguments of a skeleton that takes only the id's first type.
std::string first_type(const KernelId& id);

inline constexpr Skeleton write_skeleton{"write", "WriteArguments", nullptr};

using AddKernel = std::function<void(const KernelId&)>;

/// A driver defines one at namespace scope, whose function adds each kernel that the driver may ask for. A
/// test has NVRTC compile them all.
struct KernelList {
  using Lister = void (*)(const AddKernel& add);

  explicit KernelList(Lister lister) noexcept : list(lister), next(std::exchange(first, this)) {}

  static inline const KernelList* first = nullptr;
  Lister list;
  const KernelList* next;
};

/// The source that all kernels share, which the build assembles from the .inc files.
extern const char* const common_source;

}  // namespace opx::cuda
