#pragma once

#include <limits>

#include "support/checks.hpp"

namespace opx::test::custom {

inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float inf = std::numeric_limits<float>::infinity();
inline constexpr Site line_12{"app.cpp", 12, "main"};

}  // namespace opx::test::custom
