#pragma once

// An exception as bytes, so that one rank's can be thrown on all.

#include <cstdint>
#include <exception>
#include <vector>

namespace opx::mpi {

/// It keeps the class of any of opx's errors. A message other than a panic's gains the rank.
std::vector<std::uint8_t> packed_trouble(const std::exception_ptr& trouble, int rank);
std::exception_ptr unpacked_trouble(const std::vector<std::uint8_t>& bytes);

}  // namespace opx::mpi
