#include <cblas.h>
#include <fmt/format.h>

#include <string>
#include <string_view>

#include "backends/backend.hpp"
#include "backends/cpu/runtime/kernels.hpp"
#include "support/ascii.hpp"

namespace opx::cpu {
namespace {

/// Names the vector extension that the CPU has and these OpenBLAS kernels don't use, if there is one.
/// OpenBLAS falls back on old kernels when it doesn't know the CPU, and then runs several times slower.
std::string_view unused_extension([[maybe_unused]] std::string_view kernels) {
#ifdef __x86_64__
  constexpr std::string_view before_avx2 =
      " prescott atom core2 penryn dunnington nehalem opteron opteron_sse3 barcelona nano sandybridge bobcat "
      "bulldozer piledriver steamroller ";
  constexpr std::string_view with_avx2 = " haswell excavator zen ";
  const std::string word = fmt::format(" {} ", lower_case(kernels));
  const auto among = [&](std::string_view list) { return list.find(word) != std::string_view::npos; };
  if (__builtin_cpu_supports("avx512vl") && (among(before_avx2) || among(with_avx2))) return "AVX-512";
  if (__builtin_cpu_supports("avx2") && among(before_avx2)) return "AVX2";
#endif
  return {};
}

std::string blas_description() {
  const std::string_view kernels = openblas_get_corename();
  const std::string_view unused = unused_extension(kernels);
  if (unused.empty()) return openblas_get_config();
  return fmt::format(
      "{}. Warning: its {} kernels are older than this CPU, and don't use its {}. Install a newer OpenBLAS, "
      "and unset OPENBLAS_CORETYPE",
      openblas_get_config(), kernels, unused);
}

}  // namespace

std::string description() { return std::string(target_name()) + " kernels, " + blas_description(); }

}  // namespace opx::cpu
