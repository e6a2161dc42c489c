#pragma once

// An exception is sent as bytes, so that one rank's can be thrown on all.

#include <cstdint>
#include <exception>
#include <vector>

namespace opx::mpi {

/// Keeps the class of any of opx's errors. A message other than a panic's gains the rank.
std::vector<std::uint8_t> pack_remote_error(const std::exception_ptr& remote_error, int rank);
std::exception_ptr unpack_remote_error(const std::vector<std::uint8_t>& bytes);

}  // namespace opx::mpi
