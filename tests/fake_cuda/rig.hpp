#pragma once

// These helpers call the fake CUDA as any CUDA program would.

#include <cuda.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace opx_test {

using Variables = std::map<std::string, std::string>;

/// The fake CUDA reads its variables once, and its faults are sticky, so many cases need a process of their
/// own. `pattern` must be found in what that writes to stderr, which ends with what `body` gives.
inline void expect_in_child(const Variables& variables, const std::function<std::string()>& body,
                            const std::string& pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Variables before;
  for (const auto& [name, value] : variables) {
    if (const char* old = std::getenv(name.c_str())) before[name] = old;
    setenv(name.c_str(), value.c_str(), 1);
  }
  EXPECT_EXIT((std::cerr << body(), std::exit(0)), testing::ExitedWithCode(0), pattern);
  for (const auto& [name, value] : variables) unsetenv(name.c_str());
  for (const auto& [name, value] : before) setenv(name.c_str(), value.c_str(), 1);
}

inline std::string name_of(CUresult status) {
  const char* name = nullptr;
  return cuGetErrorName(status, &name) == CUDA_SUCCESS ? name : std::to_string(status);
}

/// Throws if a call that only prepares a test fails.
template <class Status>
void ok(Status status) {
  if (status != Status{}) throw std::runtime_error("a call failed with " + std::to_string(status));
}

inline CUcontext context_of(CUdevice device) {
  CUcontext context = nullptr;
  ok(cuInit(0));
  ok(cuDevicePrimaryCtxRetain(&context, device));
  return context;
}

inline void use_device(CUdevice device) { ok(cuCtxSetCurrent(context_of(device))); }

class OnDevice : public testing::Test {
 protected:
  void SetUp() override { use_device(0); }
};

inline CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream = nullptr;
  ok(cuStreamCreate(&stream, flags));
  return stream;
}

inline CUevent recorded_on(CUstream stream, unsigned flags = CU_EVENT_DEFAULT) {
  CUevent event = nullptr;
  ok(cuEventCreate(&event, flags));
  ok(cuEventRecord(event, stream));
  return event;
}

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

template <class T>
T* allocated(std::size_t count) {
  CUdeviceptr address = 0;
  ok(cuMemAlloc(&address, count * sizeof(T)));
  return reinterpret_cast<T*>(address);
}

template <class T>
T* pinned(T value) {
  void* memory = nullptr;
  ok(cuMemHostAlloc(&memory, sizeof(T), CU_MEMHOSTALLOC_DEVICEMAP));
  return new (memory) T(value);
}

template <class T>
T* uploaded(const std::vector<T>& values) {
  T* first = allocated<T>(values.size());
  ok(cuMemcpyHtoDAsync(address_of(first), values.data(), values.size() * sizeof(T), nullptr));
  ok(cuStreamSynchronize(nullptr));
  return first;
}

template <class T>
std::vector<T> downloaded(const T* first, std::size_t count, CUstream stream = nullptr) {
  std::vector<T> values(count);
  ok(cuMemcpyDtoHAsync(values.data(), address_of(first), count * sizeof(T), stream));
  return values;
}

}  // namespace opx_test
