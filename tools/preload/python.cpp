#include "python.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "per_thread.hpp"
#include "program_state.hpp"
#include "recent_pairs.hpp"
#include "support/common/plain_text.hpp"

namespace opx::preload {

/// Where one minor version of CPython keeps what is read here, as its headers give it for 64-bit Linux.
struct PythonOffsets {
  int minor;
  /// A thread's state points at its frame, or at a structure that does.
  int thread_frame;
  int inner_frame;
  int frame_previous;
  int frame_code;
  int frame_instruction;
  int frame_owner;
  int code_instructions;
  int code_first_line;
  int code_file;
  int code_name;
  int code_lines;
  /// Where the letters of a string begin.
  int ascii_letters;
  int other_letters;
};

namespace {

constexpr int no_offset = -1;

// clang-format off
constexpr std::array<PythonOffsets, 5> known_pythons{{
    {10, 24, no_offset, 24, 32, 96, no_offset, no_offset, 40, 104, 112, 120, 48, 72},
    {11, 56, 8,         48, 32, 56, 69,        184,       72, 112, 120, 136, 48, 72},
    {12, 56, 0,         8,  0,  56, 70,        192,       68, 112, 120, 136, 40, 56},
    {13, 72, no_offset, 8,  0,  56, 70,        200,       68, 112, 120, 136, 40, 56},
    {14, 72, no_offset, 8,  0,  56, 74,        208,       68, 112, 120, 136, 40, 56}}};
// clang-format on

constexpr int object_type = 8;
constexpr int string_length = 16;
constexpr int string_state = 32;
/// A frame with this owner or a later one is the interpreter's own, and runs no script.
constexpr char interpreter_owner = 3;

}  // namespace

struct Python {
  PythonOffsets at;
  ScriptPlace (*find_place)(const Python&);
  const void* (*thread_state)();
  int (*is_finalizing)();
  int (*line_at)(const void* code, int instruction_byte);
  const void* code_type;
  const void* string_type;
};

namespace {

template <class T = const void*>
T field(const void* object, int offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(object) + offset, sizeof(value));
  return value;
}

struct Letters {
  const char* first = nullptr;
  std::size_t count = 0;
  /// The number of bytes in each.
  std::size_t width = 1;
};

/// A subclass of `str` keeps its letters elsewhere, and counts as empty.
Letters letters_of(const Python& python, const PythonOffsets& at, const void* string) {
  const auto state = field<std::uint8_t>(string, string_state);
  if (field(string, object_type) != python.string_type || (state & 0x20U) == 0) return {};
  const int start = (state & 0x40U) != 0 ? at.ascii_letters : at.other_letters;
  return {static_cast<const char*>(string) + start, field<std::size_t>(string, string_length),
          state >> 2U & 7U};
}

std::string text_of(const Python& python, const void* string) {
  const Letters letters = letters_of(python, python.at, string);
  std::string text;
  for (std::size_t i = 0; i < letters.count; ++i) {
    std::uint32_t letter = 0;
    std::memcpy(&letter, letters.first + i * letters.width, letters.width);
    // Python keeps each byte of a path that isn't UTF-8 as one of these surrogates.
    if (letter < 0x80 || (letter >= 0xDC80 && letter <= 0xDCFF)) {
      text += static_cast<char>(letter);
    } else {
      append_utf8(text, letter);
    }
  }
  return text;
}

/// Whose code a frame runs.
enum class Author : std::uint8_t { interpreter, package, unknown, user };

Author author_of(std::string_view file, int line) {
  // From 3.13 on, a frame without a line lies between a constructor and its caller.
  if (line < 1) return Author::interpreter;
  // This is the file of `python -c`, but also of the methods that `dataclasses` and others generate.
  if (file == "<string>") return Author::unknown;
  const auto has = [&](std::string_view part) { return file.find(part) != std::string_view::npos; };
  const bool is_installed = has("/site-packages/") || has("/dist-packages/") || has("/lib/python3.") ||
                            has("/lib64/python3.") || file.starts_with("<frozen ") ||
                            file.starts_with("<__array_function__");
  return is_installed ? Author::package : Author::user;
}

/// What tells one instruction from another. A notebook frees code and makes more, maybe at the same address,
/// so that address alone isn't enough.
struct Instruction {
  const void* code = nullptr;
  const void* lines = nullptr;
  std::uint64_t end_of_file = 0;
  int first_line = 0;
  int byte = 0;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

Instruction instruction_of(const Python& python, const PythonOffsets& at, const void* frame,
                           const void* code) {
  Instruction instruction{code, field(code, at.code_lines), 0, field<int>(code, at.code_first_line)};
  instruction.byte = at.code_instructions == no_offset
                         ? 2 * field<int>(frame, at.frame_instruction)
                         : static_cast<int>(field<const char*>(frame, at.frame_instruction) -
                                            static_cast<const char*>(code) - at.code_instructions);
  // The string's header comes before a name that is shorter than this.
  const Letters file = letters_of(python, at, field(code, at.code_file));
  if (file.count > 0)
    instruction.end_of_file = field<std::uint64_t>(file.first + file.count * file.width, -8);
  return instruction;
}

struct KnownInstruction {
  Instruction instruction;
  std::uint64_t key = 0;
  int line = 0;
  Author author = Author::interpreter;
};

/// What tells the ASCII name of a file from one that later has the same address.
struct FileName {
  const void* string = nullptr;
  std::size_t length = 0;
  std::uint64_t end = 0;
};

/// What each thread remembers of its frames.
struct RecentFrames {
  /// Finding a line takes time in proportion to its function's length.
  RecentPairs<KnownInstruction, 256> instructions;
  /// Most frames of a deep stack are in packages, and these let them be passed over sooner.
  RecentPairs<FileName, 128> package_files;
};

std::uint64_t hash_of(const void* address, int offset = 0) {
  return (reinterpret_cast<std::uint64_t>(address) + offset) * 0x9E3779B97F4A7C15;
}

std::uint64_t end_of_name(const PythonOffsets& at, const void* string, std::size_t length) {
  return field<std::uint64_t>(static_cast<const char*>(string) + length, at.ascii_letters - 8);
}

bool is_known_package_file(const PythonOffsets& at, RecentFrames& recent, const void* string) {
  return recent.package_files.find(hash_of(string), [&](const FileName& name) {
    return name.string == string && name.length == field<std::size_t>(string, string_length) &&
           name.end == end_of_name(at, string, name.length);
  }) != nullptr;
}

[[gnu::noinline, gnu::cold]] void remember_package_file(const Python& python, RecentFrames& recent,
                                                        const void* string) {
  const Letters letters = letters_of(python, python.at, string);
  if (letters.first != static_cast<const char*>(string) + python.at.ascii_letters) return;
  recent.package_files.add(hash_of(string),
                           {string, letters.count, end_of_name(python.at, string, letters.count)});
}

const void* code_of(const PythonOffsets& at, const void* frame) {
  // From 3.14 on, the lowest bit says whether the reference is counted.
  return reinterpret_cast<const void*>(field<std::uintptr_t>(frame, at.frame_code) & ~3UL);
}

[[gnu::noinline, gnu::cold]] KnownInstruction describe(const Python& python, const Instruction instruction) {
  const KeepProgramState kept;
  const std::string file = text_of(python, field(instruction.code, python.at.code_file));
  const int line = std::max(python.line_at(instruction.code, instruction.byte), instruction.first_line);
  const std::uint64_t key = (std::hash<std::string>()(file) + line) | std::uint64_t{1} << 63U;
  return {instruction, key, line, author_of(file, line)};
}

const KnownInstruction& look_up(const Python& python, const PythonOffsets& at, RecentFrames& recent,
                                const void* frame) {
  const Instruction instruction = instruction_of(python, at, frame, code_of(at, frame));
  const std::uint64_t hash = hash_of(instruction.code, instruction.byte);
  const KnownInstruction* const known = recent.instructions.find(
      hash, [&](const KnownInstruction& entry) { return entry.instruction == instruction; });
  return known != nullptr ? *known : recent.instructions.add(hash, describe(python, instruction));
}

ScriptPlace place_of(const KnownInstruction& known) {
  return {known.key, known.instruction.code, known.line};
}

/// Each version has its own copy of this function, in which the offsets are constants.
template <std::size_t version>
[[gnu::flatten]] ScriptPlace find_place(const Python& python) {
  constexpr const PythonOffsets& at = known_pythons[version];
  // An interpreter that is ending frees the states of its daemon threads.
  const void* frame = python.is_finalizing() != 0 ? nullptr : python.thread_state();
  if (frame != nullptr) frame = field(frame, at.thread_frame);
  // That may have begun since, while this thread had no core. The frames themselves then stay.
  std::atomic_thread_fence(std::memory_order_acquire);
  if (python.is_finalizing() != 0) return {};
  if (frame != nullptr && at.inner_frame != no_offset) frame = field(frame, at.inner_frame);
  RecentFrames* const recent = frame != nullptr ? PerThread<RecentFrames>::get() : nullptr;
  if (recent == nullptr) return {};
  const void* in_package = nullptr;
  const void* in_unknown = nullptr;
  for (; frame != nullptr; frame = field(frame, at.frame_previous)) {
    if (at.frame_owner != no_offset && field<char>(frame, at.frame_owner) >= interpreter_owner) continue;
    const void* const code = code_of(at, frame);
    if (code == nullptr || field(code, object_type) != python.code_type) break;
    const void* const file = field(code, at.code_file);
    if (!is_known_package_file(at, *recent, file)) {
      const KnownInstruction& known = look_up(python, at, *recent, frame);
      if (known.author == Author::user) return place_of(known);
      if (known.author == Author::unknown && in_unknown == nullptr) in_unknown = frame;
      if (known.author != Author::package) continue;
      remember_package_file(python, *recent, file);
    }
    if (in_package == nullptr) in_package = frame;
  }
  const void* const best = in_unknown != nullptr ? in_unknown : in_package;
  return best != nullptr ? place_of(look_up(python, at, *recent, best)) : ScriptPlace();
}

template <std::size_t... versions>
constexpr auto place_finders(std::index_sequence<versions...> /*unused*/) {
  return std::array{&find_place<versions>...};
}

template <class T>
bool look_for(const char* symbol, T& found) {
  found = reinterpret_cast<T>(dlsym(RTLD_DEFAULT, symbol));
  return found != nullptr;
}

const Python* load_python() {
  const char* (*version)() = nullptr;
  int minor = 0;
  char after_number = 0;
  if (!look_for("Py_GetVersion", version) || std::sscanf(version(), "3.%d.%*d%c", &minor, &after_number) != 2)
    return nullptr;
  const auto* const offsets = std::ranges::find(known_pythons, minor, &PythonOffsets::minor);
  // Prereleases, free-threaded builds and those that trace references have other offsets.
  const void* symbol = nullptr;
  if (offsets == known_pythons.end() || (after_number != ' ' && after_number != '+') ||
      look_for("_Py_DecRefShared", symbol) || (minor < 13 && look_for("_Py_ForgetReference", symbol)))
    return nullptr;
  Python python{};
  python.at = *offsets;
  python.find_place =
      place_finders(std::make_index_sequence<known_pythons.size()>())[offsets - known_pythons.begin()];
  const bool is_whole = look_for("PyGILState_GetThisThreadState", python.thread_state) &&
                        look_for(minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing", python.is_finalizing) &&
                        look_for("PyCode_Addr2Line", python.line_at) &&
                        look_for("PyCode_Type", python.code_type) &&
                        look_for("PyUnicode_Type", python.string_type);
  if (!is_whole) return nullptr;
  // The addresses are kept, so a library that holds them must stay.
  Dl_info info{};
  if (dladdr(python.code_type, &info) != 0) dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  return new Python(python);
}

}  // namespace

const Python* find_python() {
  static constinit std::atomic<const Python*> found = nullptr;
  if (found == nullptr) found = load_python();
  return found;
}

ScriptPlace script_place(const Python& python) { return python.find_place(python); }

std::string file_of(const Python& python, const ScriptPlace& place) {
  return text_of(python, field(place.code, python.at.code_file));
}

std::string function_of(const Python& python, const ScriptPlace& place) {
  return text_of(python, field(place.code, python.at.code_name));
}

}  // namespace opx::preload
