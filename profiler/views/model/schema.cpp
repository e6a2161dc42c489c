#include "profiler/views/model/schema.hpp"

#include <array>

namespace opx::profiler::views {
namespace schema {
namespace {

constexpr Field name(const char* key) { return {key, Type::text, Rule::identity}; }
constexpr Field size(const char* key) { return {key, Type::number, Rule::identity}; }
constexpr Field words(const char* key) { return {key, Type::text}; }
constexpr Field number(const char* key, Rule rule = Rule::sum) { return {key, Type::number, rule}; }

constexpr Field sure(Field field) {
  field.required = true;
  return field;
}

constexpr std::array top{words("program"), number("processes", Rule::tally), number("wall_ns", Rule::max),
                         number("dropped_events"), Field{"notes", Type::texts, Rule::set_union}};

// clang-format off
constexpr std::array ops{
    sure(name("name")), sure(name("class")), sure(number("calls")), sure(number("ns")), sure(number("bytes")),
    number("min_ns", Rule::min), number("max_ns", Rule::max), Field{"durations", Type::pairs, Rule::sum_by_time}};
constexpr std::array sites{
    sure(name("file")), sure(size("line")), sure(name("op")), words("function"), words("source"),
    sure(number("calls")), sure(number("ns")), number("bytes"), number("copied_bytes"), number("lost_ns"),
    sure({"penalties", Type::texts, Rule::set_union}), Field{"penalty_calls", Type::counts, Rule::sum_by_name},
    Field{"device", Type::text, Rule::costliest}, Field{"advice", Type::text, Rule::costliest},
    Field{"sample", Type::arrays, Rule::costliest}, Field{"priced", Type::flag, Rule::costliest}};
constexpr std::array blas{
    sure(name("routine")), size("m"), size("n"), size("k"), size("items"), name("orders"),
    Field{"increments", Type::any, Rule::identity}, Field{"overflow", Type::flag, Rule::identity},
    sure(number("calls")), sure(number("ns")), sure(number("copied_bytes")), number("flops")};
constexpr std::array panics{
    sure(name("file")), sure(size("line")), sure(name("op")), words("function"), words("source"),
    sure(number("nan", Rule::first)), sure(number("inf", Rule::first)), number("negative_inf", Rule::first),
    number("count", Rule::tally), words("cause"), words("origin"), words("value_source"), words("label"),
    Field{"frames", Type::texts}, Field{"regions", Type::texts}};
constexpr std::array element_access{
    name("file"), size("line"), name("op"), words("function"), words("source"), number("calls"), number("ns"),
    Field{"in_sites", Type::flag, Rule::first}};
constexpr std::array pairs{
    name("first"), name("second"), name("first_class"), name("second_class"),
    number("calls"), number("matching"), number("inverted")};
constexpr std::array chains{
    Field{"steps", Type::steps, Rule::identity}, number("calls"), number("ns"), number("bytes")};
constexpr std::array rewrites{
    name("file"), size("line"), name("op"), name("kind"), words("function"), words("source"),
    number("calls"), number("ns"), number("lost_ns"), Field{"advice", Type::text, Rule::costliest}};
constexpr std::array stacks{
    Field{"frames", Type::texts, Rule::identity}, name("op"), name("class"),
    Field{"penalties", Type::texts, Rule::identity}, number("calls"), number("ns")};
constexpr std::array callers{
    name("file"), size("line"), name("op"), words("function"), words("source"),
    Field{"frames", Type::texts, Rule::identity}, Field{"regions", Type::texts, Rule::identity},
    Field{"flagged", Type::flag, Rule::identity}, number("samples"), number("ns"), number("lost_ns")};
constexpr std::array regions{
    Field{"path", Type::texts, Rule::identity}, number("calls"), number("ns"), number("op_calls"), number("op_ns")};
constexpr std::array ranges{
    name("file"), size("line"), name("op"), name("dtype"), words("function"), words("source"), number("calls"),
    number("least", Rule::min_above_0), number("greatest", Rule::max), number("first_not_finite", Rule::min_above_0),
    // The history goes first, since it needs both rows' own steps.
    Field{"history", Type::pairs, Rule::history}, number("calls_per_step", Rule::max),
    Field{"f16", Type::text, Rule::verdict}, Field{"bf16", Type::text, Rule::verdict},
    number("elements"), number("f16_vanishing"), number("bf16_vanishing"),
    // Only the rows of `caller_ranges` have these.
    Field{"frames", Type::texts, Rule::identity}, Field{"regions", Type::texts, Rule::identity}};
constexpr std::array shadow{
    name("file"), size("line"), name("op"), name("dtype"), words("function"), words("source"), number("calls"),
    Field{"frames", Type::texts, Rule::identity}, Field{"regions", Type::texts, Rule::identity},
    number("digits", Rule::min), number("lost", Rule::max), words("result"), number("result_digits", Rule::min),
    Field{"cause", Type::text, Rule::costliest}, Field{"from", Type::text, Rule::costliest},
    Field{"value", Type::text, Rule::costliest}, Field{"twin", Type::text, Rule::costliest},
    Field{"narrowest", Type::text, Rule::costliest}, number("own_digits", Rule::costliest)};
constexpr std::array decisions{
    name("file"), size("line"), name("op"), name("dtype"), words("function"), words("source"), number("calls"),
    Field{"frames", Type::texts, Rule::identity}, Field{"regions", Type::texts, Rule::identity},
    number("count"), number("differing"), number("digits", Rule::first), words("from"), words("value"), words("twin")};
constexpr std::array transfers{
    name("kind"), name("file"), size("line"), words("function"), words("source"),
    number("calls"), number("ns"), number("bytes")};
constexpr std::array memory{
    name("device"), number("allocations"), number("peak_bytes", Rule::max), number("held_bytes", Rule::max)};
constexpr std::array peaks{name("device"), number("bytes_per_second", Rule::max)};
constexpr std::array caches{
    name("name"), number("hits"), number("misses"), number("bytes", Rule::max), number("limit_bytes", Rule::max)};
constexpr std::array ranks{
    size("rank"), words("host"), number("ns"), number("collectives"), number("wait_ns"), number("sent_bytes")};
constexpr std::array spreads{
    name("file"), size("line"), name("op"), number("ranks", Rule::tally), number("ns"),
    // The rank goes first, since it needs both rows' own times.
    number("slowest_rank", Rule::slowest), number("least_ns", Rule::min), number("most_ns", Rule::max),
    number("collectives"), number("wait_ns"), number("sent_bytes")};
// Events have no identity, so they are never summed.
constexpr std::array events{
    words("name"), words("class"), words("file"), words("device"), number("stream"),
    number("line"), number("process"), number("thread"), number("start_ns"), number("ns")};

constexpr std::array lists{
    List{"ops", ops, true}, List{"sites", sites, true}, List{"blas", blas, true}, List{"panics", panics, true},
    List{"element_access", element_access}, List{"pairs", pairs}, List{"chains", chains}, List{"stacks", stacks},
    List{"callers", callers}, List{"caller_ranges", ranges},
    List{"rewrites", rewrites},
    List{"regions", regions}, List{"ranges", ranges}, List{"transfers", transfers}, List{"memory", memory},
    List{"peaks", peaks}, List{"caches", caches}, List{"ranks", ranks}, List{"spreads", spreads},
    List{"shadow", shadow}, List{"decisions", decisions}, List{"events", events}};
// clang-format on

}  // namespace
}  // namespace schema

std::span<const Field> report_fields() { return schema::top; }
std::span<const List> report_lists() { return schema::lists; }

}  // namespace opx::profiler::views
