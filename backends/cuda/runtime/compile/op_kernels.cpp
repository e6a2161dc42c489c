#include "backends/cuda/runtime/compile/op_kernels.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <typeinfo>

#include "backends/formula_id.hpp"

namespace opx::cuda {
namespace {

struct FormulaFacts {
  const std::type_info* type;
  bool (*has)(formulas::Traits some);
};

template <class... Formulas>
constexpr std::array<FormulaFacts, formulas::family_capacity> family_facts(
    formulas::FormulaList<Formulas...> /*list*/) {
  return {FormulaFacts{&typeid(Formulas), Formulas::has}...};
}

template <class... Families>
constexpr auto all_facts(formulas::FormulaList<Families...> /*families*/) {
  return std::array{family_facts(Families())...};
}

const FormulaFacts& facts_of(FormulaId formula) {
  static constexpr auto facts = all_facts(formulas::Families());
  return facts.at(formula / formulas::family_capacity)[place_in_family(formula)];
}

template <class... Families>
const std::type_info& family_type(std::size_t family, formulas::FormulaList<Families...> /*families*/) {
  return *std::array{&typeid(Families)...}.at(family);
}

std::string source_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name.get();
}

// A map's types are those of x, z and w.

/// The variant is the formula.
std::string one_formula(const KernelId& id) {
  return fmt::format("Apply<{}, {}, {}>", formula_source(id.variant), type_name(id.types[0]),
                     type_name(id.types[1]));
}

/// The variant is the id of the family's first formula, plus the number of inputs.
std::string any_formula(const KernelId& id) {
  return fmt::format("ApplyAny<{}, {}, {}, {}, {}>",
                     source_name(family_type(id.variant / formulas::family_capacity, formulas::Families())),
                     id.variant % formulas::family_capacity, type_name(id.types[0]), type_name(id.types[1]),
                     type_name(id.types[2]));
}

std::string conversion(const KernelId& id) {
  return fmt::format("Convert<{}, {}>", type_name(id.types[0]), type_name(id.types[1]));
}

std::string matching(const KernelId& id) { return fmt::format("Match<{}>", type_name(id.types[0])); }
std::string inspection(const KernelId& id) { return fmt::format("Inspect<{}>", type_name(id.types[0])); }

template <auto op>
constexpr Skeleton map_of{"map", "MapArguments", op};
template <auto op>
constexpr Skeleton transpose_of{"transpose", "TransposeArguments", op};

/// A bool's byte is a u8 already.
DType as_read(DType dtype) { return dtype == DType::boolean ? DType::u8 : dtype; }

KernelId formula_kernel(const Mapping& mapping, DType given, DType result, bool transposes) {
  const auto has = facts_of(mapping.formula).has;
  DType input = as_read(given);
  // Signed integers can use the unsigned kernel only if all of its formulas ignore the sign. That is certain
  // for a hot formula, which has its own kernel, and for those with a mask.
  if (dtypes::integers.has(input) && has(formulas::ignores_sign) &&
      has(formulas::hot | formulas::third_is_mask))
    input = unsigned_twin(input);
  const DType output = result == given && !has(formulas::gives_mask) ? input : result;
  if (has(formulas::hot))
    return {transposes ? &transpose_of<one_formula> : &map_of<one_formula>, {input, output}, mapping.formula};
  const DType third = has(formulas::third_is_mask)   ? DType::u8
                      : has(formulas::third_is_wide) ? compute_dtype(input)
                                                     : input;
  const int family = mapping.formula - place_in_family(mapping.formula);
  return {&map_of<any_formula>, {input, output, third}, static_cast<std::uint32_t>(family + mapping.inputs)};
}

KernelId conversion_kernel(DType input, DType result, bool transposes) {
  const bool wraps = dtypes::integers.has(as_read(input)) && dtypes::integers.has(result);
  const bool moves_bits = input == result || (wraps && size_of(result) <= size_of(input));
  return {transposes ? &transpose_of<conversion> : &map_of<conversion>,
          {moves_bits ? unsigned_twin(input) : as_read(input),
           wraps || input == result ? unsigned_twin(result) : result}};
}

/// Returns the reducer's name up to its last template argument, which is the compute type.
const char* reducer(Reduction reduction) {
  switch (reduction) {
    case Reduction::sum: return "Arithmetic<formulas::SumFold, ";
    case Reduction::mean: return "Mean<";
    case Reduction::prod: return "Arithmetic<formulas::ProductFold, ";
    case Reduction::max: return "Folding<formulas::MaxFold, ";
    case Reduction::min: return "Folding<formulas::MinFold, ";
    case Reduction::norm1: return "Folding<formulas::MagnitudeSumFold, ";
    case Reduction::norm2: return "Norm<";
    case Reduction::norm_max: return "Folding<formulas::MaxMagnitudeFold, ";
    case Reduction::norm_min: return "Folding<formulas::MinMagnitudeFold, ";
    case Reduction::var: return "Variance<";
    case Reduction::argmax: return "Position<formulas::MaxFold, ";
    case Reduction::argmin: return "Position<formulas::MinFold, ";
    case Reduction::argamax: return "Position<formulas::MaxMagnitudeFold, ";
    case Reduction::argamin: return "Position<formulas::MinMagnitudeFold, ";
    case Reduction::summation: return "ExtendedSumming<";
    default: return "Matches<";
  }
}

/// The variant is the reduction, and the types are the input type and the compute type.
constexpr Skeleton reduce_skeleton{"reduce", "ReduceArguments", [](const KernelId& id) {
                                     return fmt::format("{}{}>, {}",
                                                        reducer(static_cast<Reduction>(id.variant)),
                                                        type_name(id.types[1]), type_name(id.types[0]));
                                   }};

/// The types are the input type and the compute type.
constexpr Skeleton plain_summation_skeleton{"reduce", "ReduceArguments", [](const KernelId& id) {
                                              return fmt::format("Summing<{}>, {}", type_name(id.types[1]),
                                                                 type_name(id.types[0]));
                                            }};

template <class... Formulas>
bool may_leave_range(FormulaId summation, formulas::FormulaList<Formulas...> /*list*/) {
  return std::array{Formulas::may_leave_range...}.at(summation);
}

}  // namespace

int place_in_family(FormulaId formula) { return formula % formulas::family_capacity; }

std::string formula_source(FormulaId formula) { return source_name(*facts_of(formula).type); }

DType formula_input(FormulaId formula, DType given) {
  return dtypes::integers.has(given) && facts_of(formula).has(formulas::ignores_sign) ? unsigned_twin(given)
                                                                                      : given;
}

bool can_transpose(const Mapping& mapping, DType input, DType result) {
  if (dtypes::complexes.has(input)) return false;
  if (mapping.kind == MapKind::formula) return facts_of(mapping.formula).has(formulas::hot);
  // A cast's new result has its input's layout, so only a copy needs to transpose.
  return mapping.kind == MapKind::convert && input == result;
}

KernelId map_kernel(const Mapping& mapping, DType input, DType result, bool transposes) {
  switch (mapping.kind) {
    case MapKind::formula: return formula_kernel(mapping, input, result, transposes);
    case MapKind::convert: return conversion_kernel(input, result, transposes);
    case MapKind::match: return {&map_of<matching>, {as_read(input)}};
    default: return {&map_of<inspection>, {result}};
  }
}

KernelId reduce_kernel(Reduction reduction, DType input, DType compute, FormulaId summation) {
  if (reduction == Reduction::summation && !may_leave_range(summation, formulas::Summations()))
    return {&plain_summation_skeleton, {as_read(input), compute}};
  if (reduction == Reduction::stddev) reduction = Reduction::var;
  if (counts_matches(reduction) || finds_match(reduction)) reduction = Reduction::count;
  const bool wraps = compute == DType::i64 && (reduction == Reduction::sum || reduction == Reduction::prod);
  return {&reduce_skeleton,
          {as_read(input), wraps ? DType::u64 : compute},
          static_cast<std::uint32_t>(reduction)};
}

}  // namespace opx::cuda
