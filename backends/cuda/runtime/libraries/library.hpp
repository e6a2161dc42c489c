#pragma once

// NVIDIA's libraries are loaded at run time, so that one build runs with or without them.

#include <initializer_list>

#include "backends/fault.hpp"

namespace opx::cuda {

/// A shared library. It is never unloaded, since NVIDIA's have threads and exit handlers of their own.
class Library {
 public:
  /// Loads the first of `files` that is there. Throws `DeviceFault`, with `fix`, if none is.
  Library(const char* title, std::initializer_list<const char*> files, const char* fix);

  /// Throws `DeviceFault` if the symbol is missing.
  [[nodiscard]] void* symbol(const char* name) const;

 private:
  const char* title_;
  void* handle_ = nullptr;
  const char* file_ = "";
};

[[noreturn]] void throw_out_of_memory(const char* entry_point);

/// Throws for a status other than 0. Each library's header declares its own specialisation.
template <class Status>
[[noreturn, gnu::visibility("hidden")]] void throw_failure(const char* entry_point, Status status);

template <class Function>
class EntryPoint;

template <class Status, class... Parameters>
class EntryPoint<Status (*)(Parameters...)> {
 public:
  EntryPoint(const Library& library, const char* name)
      : unchecked(reinterpret_cast<Status (*)(Parameters...)>(library.symbol(name))), name_(name) {}

  /// Throws `DeviceFault` unless the call succeeds.
  void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }

  void check(Status status) const {
    if (status != Status{}) throw_failure(name_, status);
  }

  Status (*unchecked)(Parameters...);

 private:
  const char* name_;
};

/// Returns the library's table, which is loaded at first use. While that fails, each use throws
/// `DeviceFault`.
template <class Table>
const Table& loaded() {
  static const Table* const table = new Table;
  return *table;
}

}  // namespace opx::cuda

/// Declares a table's member, with the type that the symbol has in NVIDIA's header.
#define OPX_ENTRY_POINT(member, symbol) \
  EntryPoint<decltype(&::symbol)> member { library, #symbol }
