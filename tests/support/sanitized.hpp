#pragma once

#include <dlfcn.h>

namespace opx_test {

/// Checks at run time, since the same test objects are linked both with a sanitizer and without.
inline bool sanitized() {
  static const bool found = dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr;
  return found;
}

}  // namespace opx_test
