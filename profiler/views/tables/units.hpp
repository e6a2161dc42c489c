// Numbers, as a reader wants them.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opx::profiler::views {

std::string count_text(double count);
/// As in "1 call" and "2 calls".
std::string counted(double count, std::string_view noun);
std::string time_text(double nanoseconds);
std::string bytes_text(double bytes);
/// To about three digits.
std::string rate_text(double rate);
std::string magnitude_text(double magnitude);
std::string share_text(double share);
/// As in "[178, 13]".
std::string list_text(const std::vector<double>& numbers);
/// Leaves out the empty ones.
std::string joined(const std::vector<std::string>& parts, std::string_view separator);

/// 0 if there is no whole, and never infinite.
double ratio(double part, double whole);

}  // namespace opx::profiler::views
