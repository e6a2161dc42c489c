#pragma once

// NVIDIA's libraries register exit handlers at any call, so no handler of opx's is sure to run before theirs.
// But `exit` destroys the calling thread's thread-local objects before it runs any handler. So the main
// thread has such an object, which takes the report's measurements and then ends opx's use of cuBLAS and
// cuSOLVER.

namespace opx {

/// Call it when a GPU has been opened.
void watch_for_exit();

/// Call it before a device's fault is thrown. If another thread is ending the process, it gives that a few
/// seconds to finish, since an exception that nothing catches would turn a clean exit into an abort.
void wait_if_exiting();

}  // namespace opx
