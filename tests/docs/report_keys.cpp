#include "tests/docs/report_keys.hpp"

#include <algorithm>

#include "profiler/views/model/schema.hpp"

namespace {

using opx::profiler::views::Field;
using opx::profiler::views::List;
using opx::profiler::views::Type;

const char* json_type(Type type) {
  switch (type) {
    case Type::text: return "string";
    case Type::number: return "number";
    case Type::flag: return "boolean";
    case Type::texts: return "list of strings";
    case Type::numbers: return "list of numbers";
    case Type::pairs: return "list of pairs";
    case Type::counts: return "object";
    case Type::arrays:
    case Type::steps: return "list of objects";
    case Type::any: break;
  }
  return "any";
}

std::string table_of(std::span<const Field> fields) {
  std::string table = "| key | type | meaning |\n|---|---|---|\n";
  for (const Field& field : fields) {
    table += std::string("| `") + field.key + "` | " + json_type(field.type) +
             (field.required ? ", always" : "") + " | " + field.meaning + " |\n";
  }
  return table;
}

}  // namespace

std::string report_keys() {
  std::string page = "\n## Keys outside the lists\n\n" + table_of(opx::profiler::views::report_fields());
  const std::span<const List> lists = opx::profiler::views::report_lists();
  for (const List& list : lists) {
    page += std::string("\n## `") + list.key + "`\n\n" +
            (list.required ? "This list is always there. " : "") + list.meaning + "\n\n";
    // Lists that share their keys have one table, under the last of them.
    const auto last = std::find_if(lists.rbegin(), lists.rend(), [&](const List& other) {
      return other.fields.data() == list.fields.data();
    });
    page +=
        &*last == &list ? table_of(list.fields) : std::string("The keys are those of `") + last->key + "`.\n";
  }
  return page;
}
