// NVIDIA's own NVRTC needs no GPU, so it compiles every kernel here.

#include <gmock/gmock.h>

#include <map>
#include <set>
#include <string>
#include <tuple>

#include "backends/cuda/fusion/source.hpp"
#include "backends/cuda/runtime/compile/compiler.hpp"
#include "backends/cuda/runtime/compile/op_kernels.hpp"
#include "backends/formula_id.hpp"

namespace opx::cuda {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const Nvrtc& real_nvrtc() {
  static const Nvrtc nvrtc(Library("NVRTC", {OPX_NVRTC_LIBRARY}, "Set OPX_NVRTC_LIBRARY."));
  return nvrtc;
}

template <class Formula>
void add_formula(const AddKernel& add) {
  const Mapping mapping = mapping_of<Formula>();
  for (const DType dtype : formula_dtypes<Formula>.members()) {
    const DType result = Formula::has(formulas::gives_mask)   ? DType::boolean
                         : Formula::has(formulas::gives_part) ? part_dtype(dtype)
                                                              : dtype;
    add(map_kernel(mapping, dtype, result));
    if (can_transpose(mapping, dtype, result)) add(map_kernel(mapping, dtype, result, true));
  }
}

template <class... Formulas>
void add_family(formulas::FormulaList<Formulas...> /*list*/, const AddKernel& add) {
  // On a GPU, a copy is a conversion.
  ((std::is_same_v<Formulas, formulas::Identity> ? void() : add_formula<Formulas>(add)), ...);
}

const KernelList maps([](const AddKernel& add) {
  [&]<class... Families>(formulas::FormulaList<Families...>) {
    (add_family(Families(), add), ...);
  }(formulas::Families());
  for (const DType dtype : dtypes::storable.members()) {
    for (const DType result : dtypes::storable.members()) add(map_kernel({}, dtype, result));
    if (can_transpose({}, dtype, dtype)) add(map_kernel({}, dtype, dtype, true));
    if (dtypes::reals.has(dtype)) add(map_kernel({.kind = MapKind::match}, dtype, DType::boolean));
    if (dtypes::inexact.has(dtype)) add(map_kernel({.kind = MapKind::inspect}, dtype, dtype));
  }
});

/// Returns every compute dtype that the ops and their `.dtype` option can lead to.
std::vector<DType> compute_dtypes(Reduction reduction, DType input) {
  const bool is_signed = dtypes::signed_integers.has(input);
  if (!dtypes::floats.has(input) && (reduction == Reduction::argamax || reduction == Reduction::argamin))
    return is_signed ? std::vector{DType::i64} : std::vector<DType>();
  if (reduction == Reduction::max || reduction == Reduction::min || counts_matches(reduction) ||
      gives_index(reduction))
    return {compute_dtype(input)};
  if (dtypes::floats.has(input)) return {compute_dtype(input), DType::f64};
  if (reduction == Reduction::sum || reduction == Reduction::prod ||
      (reduction == Reduction::norm1 && is_signed))
    return {DType::i64, DType::f64};
  return {DType::f64};
}

const KernelList reductions([](const AddKernel& add) {
  for (int place = 0; place <= static_cast<int>(Reduction::summation); ++place) {
    const auto reduction = static_cast<Reduction>(place);
    for (const DType dtype : dtypes::reals.members()) {
      for (const DType compute : compute_dtypes(reduction, dtype)) {
        for (const FormulaId summation : {formula_id<formulas::Dot>, formula_id<formulas::Hamming>})
          add(reduce_kernel(reduction, dtype, compute, summation));
      }
    }
  }
});

/// Returns every kernel, keyed by its name.
std::map<std::string, KernelId> all_kernels() {
  std::map<std::string, KernelId> kernels;
  const auto add = [&](const KernelId& id) {
    const KernelId& listed = kernels.try_emplace(id.name(), id).first->second;
    EXPECT_EQ(listed.key(), id.key()) << id.name() << " has two keys, and would be loaded twice";
  };
  add(KernelId{&write_skeleton});
  for (const KernelList* each = KernelList::first; each != nullptr; each = each->next) each->list(add);
  return kernels;
}

/// The kernels are split into shards, so that several cores can compile them.
constexpr int shards = 6;

using EveryKernel = testing::TestWithParam<std::tuple<int, int>>;
INSTANTIATE_TEST_SUITE_P(Nvrtc, EveryKernel,
                         testing::Combine(testing::Values(80, 90), testing::Range(0, shards)),
                         [](const auto& test) {
                           return "sm_" + std::to_string(std::get<0>(test.param)) + "_shard_" +
                                  std::to_string(std::get<1>(test.param));
                         });

TEST_P(EveryKernel, CompilesAndSpillsNoRegister) {
  const auto [architecture, shard] = GetParam();
  // Each program parses the common source again.
  const std::size_t in_a_program = architecture == 90 ? 32 : 24;
  const Compiler compiler(architecture, real_nvrtc());
  ASSERT_THAT(compiler.options(), testing::Contains("--gpu-architecture=sm_" + std::to_string(architecture)));
  std::map<std::size_t, std::vector<KernelId>> programs;
  // Neighbours in the list mostly differ only in their dtypes, so the older architecture takes a sample.
  const std::size_t step = architecture == 90 ? 1 : 7;
  std::size_t seen = 0;
  std::size_t place = 0;
  std::set<const Skeleton*> skeletons;
  for (const auto& [name, id] : all_kernels()) {
    if (skeletons.insert(id.skeleton).second || ++seen % step == 0)
      programs[place++ / in_a_program].push_back(id);
  }
  ASSERT_GE(programs.size(), shards);

  for (std::size_t program = shard; program < programs.size(); program += shards) {
    std::string source = common_source;
    for (const KernelId& id : programs[program]) source += id.entry_source();
    const std::string cubin =
        compiler.compile(source, {"--ptxas-options=--warn-on-spills", "--ptxas-options=--warning-as-error"});
    for (const KernelId& id : programs[program])
      EXPECT_NE(cubin.find(".text." + id.name() + '\0'), std::string::npos) << id.name();
  }
  RecordProperty("kernels", static_cast<int>(place));
}

/// No card is sm_91, so the compiler falls back on PTX for sm_90.
std::string ptx_of(const KernelId& id) {
  return Compiler(91, real_nvrtc()).compile(common_source + id.entry_source());
}

template <class Formula>
KernelId pairwise(DType dtype, bool transposes = false) {
  return map_kernel(mapping_of<Formula>(), dtype, dtype, transposes);
}

TEST(Nvrtc, AMapLoadsAndStores128Bits) {
  for (const DType dtype : {DType::u8, DType::f16, DType::f32, DType::f64}) {
    const std::string ptx = ptx_of(pairwise<formulas::Add>(dtype));
    EXPECT_THAT(ptx, HasSubstr(".target sm_90"));
    EXPECT_THAT(ptx, ContainsRegex(R"(ld\.global\.(v4\..32|v2\..64))")) << dtype;
    EXPECT_THAT(ptx, ContainsRegex(R"(st\.global\.(v4\..32|v2\..64))")) << dtype;
  }
}

TEST(Nvrtc, ASumShufflesAndAddsNoFloatAtomically) {
  const std::string ptx = ptx_of(reduce_kernel(Reduction::sum, DType::f32, DType::f32));
  EXPECT_THAT(ptx, ContainsRegex(R"(ld\.global\.v4\..32)"));
  EXPECT_THAT(ptx, HasSubstr("shfl.sync.down"));
  EXPECT_THAT(ptx, ContainsRegex(R"(atom[.a-z]*\.u64)"));
  EXPECT_THAT(ptx, Not(ContainsRegex(R"(\s(atom|red)[.a-z]*\.f(16|32|64))")));
}

TEST(Nvrtc, AFusedChainRoundsEachStep) {
  using Kind = FusedValue::Kind;
  FusedPlan plan;
  plan.arrays.resize(1);
  plan.values = {{},
                 {.kind = Kind::number},
                 {.kind = Kind::formula, .operands = {0, 0}, .formula = formula_id<formulas::Multiply>},
                 {.kind = Kind::formula, .operands = {2, 1}, .formula = formula_id<formulas::Add>},
                 {.kind = Kind::cast, .dtype = DType::f16, .operands = {3}}};
  ReducePlan sum;
  sum.x.dtype = DType::f16;
  for (const ReducePlan* const closing : std::array<const ReducePlan*, 2>{nullptr, &sum}) {
    plan.closing = closing;
    const std::string ptx = ptx_of(fused_kernel(plan).id);
    EXPECT_THAT(ptx, HasSubstr("mul.rn.f32"));
    EXPECT_THAT(ptx, Not(HasSubstr("fma.rn.f32")));
  }
}

/// Returns a plan that multiplies so many arrays.
FusedPlan product_of(std::size_t arrays, DType dtype) {
  FusedPlan plan;
  for (std::size_t i = 0; i < arrays; ++i) {
    plan.arrays.emplace_back().view.dtype = dtype;
    plan.values.push_back({.dtype = dtype, .array = i});
  }
  for (std::size_t i = 1; i < arrays; ++i) {
    plan.values.push_back({.kind = FusedValue::Kind::formula,
                           .dtype = dtype,
                           .operands = {i == 1 ? 0 : plan.values.size() - 1, i},
                           .formula = formula_id<formulas::Multiply>});
  }
  return plan;
}

/// Counts the 128-bit loads that come before a kernel's first product of floats.
std::size_t packs_loaded_first(const std::string& ptx) {
  const std::size_t entry = ptx.find(".entry");
  const std::string start = ptx.substr(entry, ptx.find("mul.rn.f32", entry) - entry);
  std::size_t loads = 0;
  for (auto at = start.find("ld.global.v4"); at != std::string::npos; at = start.find("ld.global.v4", at + 1))
    ++loads;
  return loads;
}

TEST(Nvrtc, AFusedChainLoadsAllItsPacksBeforeItComputes) {
  for (const DType dtype : {DType::bf16, DType::f32}) {
    const std::string ptx = ptx_of(fused_kernel(product_of(3, dtype)).id);
    EXPECT_EQ(packs_loaded_first(ptx), 3 * 2) << dtype;
    EXPECT_THAT(ptx, ContainsRegex(R"(st\.global\.v4\..32)")) << dtype;
  }
  ReducePlan sum;
  FusedPlan plan = product_of(2, DType::f32);
  plan.closing = &sum;
  EXPECT_EQ(packs_loaded_first(ptx_of(fused_kernel(plan).id)), 2 * 4);
}

// The fake CUDA can't run these instructions. A modifier such as .ftz or .sat would come between their parts.
TEST(Nvrtc, NarrowsTo16BitsInOneInstructionWhereTheCardHasIt) {
  const KernelId to_bf16 = map_kernel({}, DType::f32, DType::bf16);
  EXPECT_THAT(ptx_of(to_bf16), HasSubstr("cvt.rn.bf16x2.f32"));
  EXPECT_THAT(ptx_of(map_kernel({}, DType::f32, DType::f16)), HasSubstr("cvt.rn.f16.f32"));
  // sm_75 has none for bf16, so ptxas would refuse it.
  EXPECT_NO_THROW(
      static_cast<void>(Compiler(75, real_nvrtc()).compile(common_source + to_bf16.entry_source())));
}

TEST(Nvrtc, DivisionRoundsCorrectlyAndKeepsSubnormals) {
  const std::string ptx = ptx_of(pairwise<formulas::Divide>(DType::f32, true));
  EXPECT_THAT(ptx, HasSubstr("div.rn.f32"));
  EXPECT_THAT(ptx, Not(HasSubstr(".ftz")));
}

TEST(Nvrtc, AnErrorCarriesTheCompilersWords) {
  EXPECT_THAT([] { return Compiler(90, real_nvrtc()).compile("int broken = undeclared_name;"); },
              testing::ThrowsMessage<DeviceFault>(HasSubstr("undeclared_name")));
}

TEST(Nvrtc, RefusesACardOlderThanItself) {
  EXPECT_THAT([] { Compiler(30, real_nvrtc()); }, testing::ThrowsMessage<DeviceFault>(HasSubstr("sm_30")));
}

}  // namespace
}  // namespace opx::cuda
