#include "support/common/variable_syntax.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace opx {
namespace {

std::string without_blanks(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

/// Open MPI, MPICH and Slurm each tell a process its rank in a variable of their own.
const char* mpi_rank() {
  for (const char* const name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* const rank = std::getenv(name)) return rank;
  }
  return "0";
}

}  // namespace

std::string variable_text(const char* name) {
  const char* const given = std::getenv(name);
  return given == nullptr ? "" : without_blanks(given);
}

std::vector<std::string> list_items(std::string_view list) {
  std::vector<std::string> items;
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    if (std::string item = without_blanks(list.substr(start, end - start)); !item.empty())
      items.push_back(std::move(item));
    start = end + 1;
  }
  return items;
}

std::optional<std::chrono::milliseconds> parse_report_period(std::string_view text) {
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error != std::errc() || end != text.end() || !(seconds >= 0.1 && seconds <= 1e9)) return std::nullopt;
  return std::chrono::milliseconds(std::llround(seconds * 1000));
}

std::string report_file_name(std::string_view pattern, pid_t process) {
  std::string path;
  while (!pattern.empty()) {
    const std::string_view pair = pattern.substr(0, 2);
    path += pair == "%p" ? std::to_string(process) : pair == "%r" ? mpi_rank() : std::string(1, pair[0]);
    pattern.remove_prefix(pair == "%p" || pair == "%r" || pair == "%%" ? 2 : 1);
  }
  return path;
}

}  // namespace opx
