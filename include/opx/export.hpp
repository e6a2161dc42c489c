#pragma once

/// Marks what libopx exports. All else in the library is hidden.
#define OPX_API __attribute__((visibility("default")))
