#pragma once

// Who calls a routine, and which library's routine the call was meant for.

#include <cstdint>
#include <string>

#include "routine.hpp"

namespace opx::preload {

enum class Caller : std::uint8_t {
  program,
  /// BLAS, LAPACK or LAPACKE.
  library,
  /// What starts threads: the C or C++ library, or OpenMP.
  threads,
  opx,
  preload
};

/// One routine, called from one address. It is never freed.
struct Site {
  const Routine* routine;
  const void* address;
  Caller caller = Caller::program;
  /// As in "/usr/bin/app+0x1234", which `addr2line` takes.
  std::string place = "(generated code)";
  /// The exported function around the address, if any.
  std::string function{};
  /// The real routine.
  void* target = nullptr;
  /// Its integers have 64 bits.
  bool wide = false;
  /// Its arguments may not be the signature's, so it is only passed on.
  bool opaque = false;
};

/// `outer` is the call that this one is nested in, if any. Ends the process if no library has the routine.
const Site& site_of(const Routine& routine, const void* address, const Site* outer);

/// Of a call from a `Caller::library`: the first frame of the stack that is outside those libraries,
/// or null.
const Site* site_behind(const Site& site);

/// Whether the stack has a frame of the preload above the call at `site`.
bool is_under_wrapper(const Site& site);

/// Whether this thread is in `site_of`, which may call a routine itself.
bool is_probing();

}  // namespace opx::preload
