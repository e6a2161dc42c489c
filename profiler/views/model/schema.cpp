#include "profiler/views/model/schema.hpp"

#include <array>

namespace opx::profiler::views {
namespace schema {
namespace {

constexpr Field name(const char* key, const char* meaning) {
  return {key, Type::text, Rule::identity, meaning};
}
constexpr Field size(const char* key, const char* meaning) {
  return {key, Type::number, Rule::identity, meaning};
}
constexpr Field words(const char* key, Rule rule, const char* meaning) {
  return {key, Type::text, rule, meaning};
}
constexpr Field words(const char* key, const char* meaning) { return words(key, Rule::first, meaning); }
constexpr Field number(const char* key, Rule rule, const char* meaning) {
  return {key, Type::number, rule, meaning};
}
constexpr Field number(const char* key, const char* meaning) { return number(key, Rule::sum, meaning); }

template <class FieldOrList>
constexpr FieldOrList sure(FieldOrList entry) {
  entry.required = true;
  return entry;
}

// Each key starts a line, so that changes to different keys merge.
// clang-format off
constexpr Field file = name("file", "The site's source file");
constexpr Field line = size("line", "The site's line");
constexpr Field op = name("op", "The op's name");
constexpr Field op_class = name("class", "The op's [class](ops.md)");
constexpr Field function = words("function", "The function that holds the site");
constexpr Field source = words("source", "The text of the line, if the program found the file as it reported");
constexpr Field dtype = name("dtype", "The dtype of the results");
constexpr Field device = name("device", "The device");
constexpr Field calls = number("calls", "The number of calls");
constexpr Field time = number("ns", "The total time of the calls");
constexpr Field frames{"frames", Type::texts, Rule::identity, "The caller's stack"};
constexpr Field open_regions{"regions", Type::texts, Rule::identity, "The caller's open regions"};
constexpr Field bytes = number("bytes", "The size of the operands and results, counted as in `ops`");
constexpr Field collectives = number("collectives", "The number of collective calls");
constexpr Field wait = number("wait_ns", "The time spent waiting in opx's MPI calls");
constexpr Field sent = number("sent_bytes", "The bytes handed to MPI");

constexpr std::array top{
    words("program", "The program's name"),
    number("processes", Rule::tally, "The number of reports that were merged into this one"),
    number("wall_ns", Rule::max, "The time since opx was loaded or reset. A merged report has the longest"),
    number("paused_ns", "The time for which other programs had the core during long calls. The calls' `ns` leave it out"),
    number("probe_ns", Rule::max, "The mean time of a fixed loop, by which `opx diff` tells a slower core"),
    number("dropped_events", "The number of older `events` that were discarded"),
    Field{"notes", Type::texts, Rule::set_union,
          "Sentences for the reader, such as that the report may be incomplete, or why `opx run` saw no call"}};

constexpr std::array ops{
    sure(name("name", "The op's name")), sure(op_class), sure(calls), sure(time),
    sure(number("bytes",
                "The size of the elements of the operands and results. A broadcast view counts what it has in "
                "memory, and an `out` that `beta` scales counts twice. `scatter_add`, `take`, "
                "`take_along_axis`, `put_along_axis`, `trace`, `diag`, `searchsorted` and a sparse `dot` count "
                "only the elements of a large operand that they reach")),
    number("fault_ns", "The part of `ns` that the system spent in long calls that had page faults"),
    number("min_ns", Rule::min, "The time of the fastest call"),
    number("max_ns", Rule::max, "The time of the slowest call"),
    Field{"durations", Type::pairs, Rule::sum_by_time,
          "A histogram: each pair is a time and the number of calls that took about that long. The times "
          "are in steps of 2^¼"}};

constexpr std::array sites{
    sure(file), sure(line), sure(op), function, source, sure(calls), sure(time), bytes,
    number("copied_bytes",
           "The bytes that opx copied unasked: for a layout that BLAS needs, for a result that overlaps an "
           "operand, or for a `reshape` that can't be a view"),
    number("lost_ns", "The time that following the advice would save"),
    sure(Field{"penalties", Type::texts, Rule::set_union, "The penalties that any of the calls had"}),
    Field{"penalty_calls", Type::counts, Rule::sum_by_name, "For each penalty, the number of calls that had it"},
    words("device", Rule::costliest, "The device of the call in `sample`"),
    words("advice", Rule::costliest, "What to change"),
    Field{"sample", Type::arrays, Rule::costliest,
          "The `name`, `dtype`, `shape` and `strides` of each array of a typical call, in the layout that lost "
          "most time. The result is last, and is named `z`"},
    Field{"priced", Type::flag, Rule::costliest,
          "For a site with penalties, whether opx could time it. If not, `lost_ns` is 0 and `advice` says why"}};

constexpr std::array blas{
    sure(name("routine", "The routine's full name, such as `dgemm`")),
    size("m", "The size m, if the routine has one"),
    size("n", "The size n, if the routine has one"),
    size("k", "The size k, if the routine has one"),
    size("items", "The number of items in a batch"),
    name("orders", "C or F for each operand, and then for the result. In a batch, these are of the matrices"),
    Field{"increments", Type::any, Rule::identity, "Under `opx run`, the increment of each vector"},
    Field{"overflow", Type::flag, Rule::identity,
          "Past 1024 rows, all further sizes of a routine share one row, in which this is true"},
    sure(calls), sure(time),
    sure(number("copied_bytes", "The bytes that opx copied unasked, as in `sites`")),
    number("flops",
           "The floating-point operations of all the calls. A causal `attention` counts only the keys that it "
           "sees. It is 0 for a routine that iterates, such as `gesvd`")};

constexpr std::array panics{
    sure(file), sure(line), sure(op), function, source,
    sure(number("nan", Rule::first, "The number of NaNs in the first panic")),
    sure(number("inf", Rule::first, "The number of Infs in the first panic")),
    number("negative_inf", Rule::first, "The number of those Infs that are negative"),
    number("count", Rule::tally, "The number of times that the site panicked"),
    words("cause", "The message's `cause` line"),
    words("origin", "Under `opx run`, the message's `origin` line"),
    words("value_source", "The message's `source` line"),
    words("label", "The label that was given to `check`"),
    Field{"frames", Type::texts, Rule::first, "The stack of the first panic"},
    Field{"regions", Type::texts, Rule::first, "The open regions of the first panic"}};

constexpr std::array element_access{
    file, line, op, function, source, calls, time,
    number("lost_ns", "The time that one op on the whole array would save"),
    Field{"in_sites", Type::flag, Rule::first, "Whether the access is an op, and so is counted in `sites` too"}};

constexpr std::array pairs{
    name("first", "The earlier op"),
    name("second", "The later op"),
    name("first_class", "The earlier op's class"),
    name("second_class", "The later op's class"),
    number("calls", "The number of times that the pair ran"),
    number("matching", "The number of those in which the earlier op's result was the later op's x"),
    number("inverted", "The number of those in which it was the later op's y")};

constexpr std::array chains{
    Field{"steps", Type::steps, Rule::identity, "The `file`, `line` and `op` of each step"},
    number("calls", "The number of times that the chain ran"),
    time,
    number("bytes", "The memory traffic that running the chain in one pass would save")};

constexpr std::array rewrites{
    file, line, op,
    name("kind", "`batch`, `fuse`, or the name of the op to call instead"),
    function, source,
    number("calls", "The number of calls or, for a chain, of runs"),
    time,
    number("lost_ns", "The time that following the advice would save"),
    words("advice", Rule::costliest, "What to change")};

constexpr std::array stacks{
    frames, op, op_class,
    Field{"penalties", Type::texts, Rule::identity, "The penalties of these calls"},
    calls, time};

constexpr std::array callers{
    file, line, op, function, source, frames, open_regions,
    Field{"flagged", Type::flag, Rule::identity, "Whether these calls had a penalty"},
    number("samples", "The number of stacks that were sampled"),
    number("ns", "The caller's estimated part of the site's `ns`"),
    number("lost_ns", "The caller's estimated part of the site's `lost_ns`")};

constexpr std::array regions{
    Field{"path", Type::texts, Rule::identity, "The names of the open regions, the outermost first"},
    number("calls", "The number of times that the region was entered"),
    number("ns", "The time spent in the region"),
    number("op_calls", "The number of calls of ops inside it"),
    number("op_ns", "The time of those calls")};

constexpr std::array ranges{
    file, line, op, dtype, function, source, calls,
    number("least", Rule::min_above_0, "The least magnitude of a finite value other than 0, or 0 for none"),
    number("greatest", Rule::max, "The greatest such magnitude, or 0 for none"),
    number("first_not_finite", Rule::min_above_0, "The first call, from 1, that gave a NaN or Inf, or 0 for none"),
    // The history goes first, since it needs both rows' own steps.
    Field{"history", Type::pairs, Rule::history, "The `least` and `greatest` of each step of the run"},
    number("calls_per_step", Rule::max, "The number of calls in one step of `history`"),
    words("f16", Rule::verdict,
          "What would happen to the values in `f16`: `fits`, `overflows`, `vanishes` or `overflows and "
          "vanishes`. One element is enough to overflow or vanish"),
    words("bf16", Rule::verdict, "The same for `bf16`"),
    number("elements", "The number of finite values other than 0"),
    number("f16_vanishing", "The number of those that would round to 0 in `f16`"),
    number("bf16_vanishing", "The same for `bf16`"),
    Field{"frames", Type::texts, Rule::identity, "Only in `caller_ranges`: the caller's stack"},
    Field{"regions", Type::texts, Rule::identity, "Only in `caller_ranges`: the caller's open regions"}};

constexpr std::array shadow{
    file, line, op, dtype, function, source, calls, frames, open_regions,
    number("digits", Rule::min, "The fewest correct digits in any result"),
    number("lost", Rule::max, "The most digits that the op lost"),
    words("result", "For a finding, the site of the result in which the loss ends up"),
    number("result_digits", Rule::min, "The correct digits of that result"),
    words("cause", Rule::costliest, "The cause of the loss, if it is known"),
    words("from", Rule::costliest, "The site whose error the op inherits, if it is known"),
    words("value", Rule::costliest, "The element that is furthest from its twin"),
    words("twin", Rule::costliest, "The twin's value of that element"),
    words("narrowest", Rule::costliest, "The narrowest dtype whose rounding shows in the result"),
    number("own_digits", Rule::costliest, "The correct digits that exact operands would give, if they are known")};

constexpr std::array decisions{
    file, line, op, dtype, function, source, calls, frames, open_regions,
    number("count", "The number of elements in the results"),
    number("differing", "The number of those for which the twins give another answer"),
    number("digits", Rule::first, "The correct digits of the operands, at the first difference"),
    words("from", "The site that those operands have their error from"),
    words("value", "The first element that differs"),
    words("twin", "The answer that the twins give for it")};

constexpr std::array transfers{
    name("kind", "`to_device`, `to_host` or `wait`"),
    file, line, function, source, calls, time,
    number("bytes", "The bytes transferred")};

constexpr std::array memory{
    device,
    number("allocations", "The number of buffers allocated"),
    number("peak_bytes", Rule::max, "The most bytes that they held at once"),
    number("held_bytes", Rule::max, "The bytes that they held when the report was made")};

constexpr std::array peaks{
    device,
    number("bytes_per_second", Rule::max, "The measured bandwidth of its memory")};

constexpr std::array caches{
    name("name", "The cache's name"),
    number("hits", "The number of requests that the cache served"),
    number("misses", "The number of requests that it didn't"),
    number("bytes", Rule::max, "The size of its contents"),
    number("limit_bytes", Rule::max, "The limit on that size, or 0 for none")};

constexpr std::array ranks{
    size("rank", "The MPI rank"),
    words("host", "The name of its machine"),
    number("ns", "Its time in ops"),
    collectives, wait, sent};

constexpr std::array spreads{
    file, line, op,
    number("ranks", Rule::tally, "The number of MPI ranks that ran the site"),
    time,
    // The rank goes first, since it needs both rows' own times.
    number("slowest_rank", Rule::slowest, "The MPI rank that took longest"),
    number("least_ns", Rule::min, "The least time that one MPI rank took"),
    number("most_ns", Rule::max, "The most time that one MPI rank took"),
    collectives, wait, sent};

// Events have no identity, so they are never summed.
constexpr std::array events{
    words("name", "The name of the op or region"),
    words("class", "The op's class, or `region`"),
    words("file", "The source file of an op's site"),
    words("device", "For work on a GPU, its device. The times are then the device's"),
    number("stream", "For work on a GPU, its stream"),
    number("line", "The line of an op's site"),
    number("process", "The process"),
    number("thread", "The thread"),
    number("start_ns", "The start, by the machine's steady clock"),
    number("ns", "The duration")};

constexpr std::array lists{
    sure(List{"ops", ops,
              "There is a row for each op. `zeros`, `ones` and `eye` are recorded as `full`. `to_vector`, and a "
              "`reshape` that copies, are recorded as `copy`."}),
    sure(List{"sites", sites, "There is a row for each site."}),
    sure(List{"blas", blas,
              "There is a row for each BLAS or LAPACK routine, with its sizes and orders. `linear` and "
              "`attention` count as a `gemm` with the transpose of their second operand."}),
    sure(List{"panics", panics, "There is a row for each site that panicked."}),
    List{"element_access", element_access,
         "There is a row for each site that reads or writes single elements of an array."},
    List{"pairs", pairs, "There is a row for each two ops that one thread ran one after the other."},
    List{"chains", chains,
         "A chain is a run of elementwise ops, each of which reads the result of the one before. A reduction "
         "may end it. There is a row for each chain, and a thread follows up to 4096 links."},
    List{"stacks", stacks,
         "Under the mode `methods`, there is a row for each call stack, op and set of penalties. Past 4096 "
         "stacks, the rest share the name `(others)`."},
    List{"callers", callers,
         "There is a row for each site and caller, with the flagged calls apart. A thread keeps up to 2048 "
         "callers, and a report 4096. Once half of those are taken, new callers go without their regions."},
    List{"caller_ranges", ranges, "Under the mode `ranges`, there is a row for each site and caller."},
    List{"rewrites", rewrites,
         "There is a row for each piece of [advice](../diagnosing/find-slow-code.md) to call other ops. Its "
         "site is that of the first call to replace."},
    List{"regions", regions,
         "There is a row for each region. Past 1024 regions, the rest share the name `(others)`."},
    List{"ranges", ranges, "Under the mode `ranges`, there is a row for each site."},
    List{"transfers", transfers, "There is a row for each line that copies to or from a GPU, or waits for one."},
    List{"memory", memory,
         "There is a row for each device. It counts only the arrays that were made while a mode recorded."},
    List{"peaks", peaks, "There is a row for each device whose memory was timed."},
    List{"caches", caches, "There is a row for each of opx's caches."},
    List{"ranks", ranks, "Under [MPI](../guides/mpi.md), there is a row for each MPI rank."},
    List{"spreads", spreads, "Under MPI, there is a row for each site. Its totals are over all MPI ranks."},
    List{"shadow", shadow,
         "Under the mode [`shadow`](../diagnosing/find-lost-precision.md), there is a row for each site, dtype "
         "and caller."},
    List{"decisions", decisions,
         "These rows take the place of those of `shadow` for an op that gives masks, indices or whole numbers."},
    List{"events", events,
         "While tracing, there is a row for each call of an op and each run of a region. A report keeps the "
         "last 65,536."}};
// clang-format on

}  // namespace
}  // namespace schema

std::span<const Field> report_fields() { return schema::top; }
std::span<const List> report_lists() { return schema::lists; }

}  // namespace opx::profiler::views
