#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opx::profiler::views {

std::string count_text(double count);
/// Returns text such as "1 call" or "2 calls".
std::string counted(double count, std::string_view noun);
std::string time_text(double nanoseconds);
std::string bytes_text(double bytes);
/// Rounds to about three digits.
std::string rate_text(double rate);
std::string magnitude_text(double magnitude);
std::string share_text(double share);
/// Returns text such as "[178, 13]".
std::string list_text(const std::vector<double>& numbers);
/// Leaves out the empty parts.
std::string joined(const std::vector<std::string>& parts, std::string_view separator);

/// Returns 0 if `whole` is 0, and is never infinite.
double ratio(double part, double whole);

}  // namespace opx::profiler::views
