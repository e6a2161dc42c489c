#pragma once

// Each subcommand returns the exit status, and throws for a wrong call or a file that it can't use.

#include <string>
#include <vector>

#include "opx/io.hpp"
#include "opx/profiler.hpp"

namespace opx::command {

inline constexpr int fine = 0;
inline constexpr int finding = 1;
inline constexpr int misuse = 2;

using Words = std::vector<std::string>;

int print_info();
int print_ops(const std::string& filter);
int run_program(const Words& modes, const Words& reports, const Words& program);
int merge_reports(const Words& files, const Words& outputs);
int diff_reports(const std::string& before, const std::string& after, const profiler::DiffOptions& options);
int replay_dump(const std::string& folder, const std::string& device);
int check_files(const Words& files, LoadOptions options);
int convert_file(const std::string& input, const std::string& output, LoadOptions reading,
                 SaveOptions writing);

}  // namespace opx::command
