// The kernels are text to the library's build. Here the compiler's warnings and clang-tidy see them too.

// clang-format off
#include "fake_cuda/library/prelude.hpp"
#include "generated/cuda_kernels.inc"
// clang-format on

// Much of a template is checked only when it is used.
namespace opx::cuda {

template void map<Apply<formulas::Divide, std::int8_t, std::int8_t>>(const MapArguments&);
template void map<ApplyAny<formulas::Math, 2, float, float, float>>(const MapArguments&);
template void map<Inspect<std::complex<float>>>(const MapArguments&);
template void map<Convert<std::int64_t, Float16>>(const MapArguments&);
template void map<Match<BFloat16>>(const MapArguments&);
template void transpose<Apply<formulas::Sigmoid, float, float>>(const TransposeArguments&);

template void reduce<Folding<formulas::SumFold, float>, Float16>(const ReduceArguments&);
template void reduce<Variance<double>, double>(const ReduceArguments&);
template void reduce<Norm<double>, double>(const ReduceArguments&);
template void reduce<Position<formulas::MaxFold, double>, double>(const ReduceArguments&);
template void reduce<Summing<double>, double>(const ReduceArguments&);
template void reduce<Matches<double>, double>(const ReduceArguments&);

struct Chain {
  using Out = BFloat16;
  static constexpr int array_bytes = 2;

  template <class AnyRun>
  static auto at(const ChainArguments& chain, const AnyRun& run, bool& /*all_finite*/) {
    return chain_array<Out>(chain, 0, run);
  }
};
template void fused_map<Chain, 2, 8>(const FusedMapArguments&);
template void fused_reduce<Chain, Folding<formulas::SumFold, float>, BFloat16>(const FusedReduceArguments&);

template void scan<formulas::SumScan<double>>(const ScanArguments&);
template void scan<formulas::ProductScan<formulas::ScannedComplex>>(const ScanArguments&);
template void move_by_index<>(const GatherArguments&);
template void accumulate_by_index<>(const GatherArguments&);
template void compact<>(const CompactArguments&);
template void code_gradient<>(const EncodingArguments&);
template void draw<float>(const RandomArguments&);
template void draw<double>(const RandomArguments&);
template void sample(const RandomArguments&);

}  // namespace opx::cuda
