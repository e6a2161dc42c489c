#pragma once

#include <string>

/// Returns the tables of docs/reference/report-format.md, made from the report's schema.
std::string report_keys();
