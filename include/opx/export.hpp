#pragma once

/// @file
/// The macro that marks the library's exported symbols.

/// Marks what libopx exports. Everything else in the library is hidden.
#define OPX_API __attribute__((visibility("default")))
