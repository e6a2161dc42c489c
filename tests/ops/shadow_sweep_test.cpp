// The op table drives this test of the mode `shadow`.

#include <set>

#include "support/profile.hpp"
#include "support/sweep/sweep.hpp"

namespace opx::test {
namespace {

/// Gives a writable operand a twin that differs from it by far less than its last digit.
void give_twin(const Array& operand) {
  const DType dtype = operand.dtype();
  if (!DTypes{DType::f16, DType::f32, DType::c64}.has(dtype) || operand.read_only()) return;
  Array wide;
  {
    const ModeScope unobserved(Mode::disabled);

    wide = operand.astype(dtype == DType::c64 ? DType::c128 : DType::f64) * (1 + 0x1p-40);
    // The product changes the bits of a NaN, and of some complex numbers.
    if (bytes_of(wide.astype(dtype).copy()) != bytes_of(operand.copy())) return;
  }
  operand.assign(wide.astype(dtype));
}

/// Returns the bytes of each result of a reference's calls, and the first line of each error.
std::vector<std::string> outcomes_under(Mode asked, const Reference& reference, DType dtype, Form form) {
  std::vector<std::string> outcomes;
  Trial trial(reference.op, dtype, form);
  trial.executor = [&](const std::vector<Array>& operands, const Attributes& attributes) {
    std::vector<Array> results;
    try {
      const ModeScope scope(mode() | asked);
      for (const Array& operand : operands) give_twin(operand);
      results = execute(reference.op, operands, attributes);
    } catch (const Error& error) {
      // The rest of a panic's message counts the site's calls.
      const std::string_view message = error.what();
      outcomes.emplace_back(message.substr(0, message.find('\n')));
      throw;
    }
    for (const Array& result : results) {
      // Reading a compressed array would decompress it.
      const Bytes bytes = reference.op == "compress" ? Bytes() : bytes_of(result.copy());
      outcomes.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
    return results;
  };
  set_seed(1);
  trial.conduct(reference.check, true);
  return outcomes;
}

TEST(OpTable, NoOpChangesItsResultsUnderShadowAndEachIsRunOnTheTwins) {
  profiler::reset();
  std::set<std::string> unshadowed;
  for (const Reference& reference : all_references()) {
    for (const auto& [dtype, form] :
         {std::pair(DType::f32, Form::contiguous), std::pair(DType::f16, Form::strided),
          std::pair(DType::c64, Form::strided)}) {
      if (!reference.takes.has(dtype)) continue;
      unshadowed.insert(reference.op);
      EXPECT_TRUE(outcomes_under(Mode::shadow, reference, dtype, form) ==
                  outcomes_under(Mode::disabled, reference, dtype, form))
          << reference.op << " of " << dtype;
    }
  }
  const opx_test::Json report = opx_test::profile();
  profiler::reset();
  for (const char* const list : {"shadow", "decisions"}) {
    for (const opx_test::Json& row : report.at(list)) unshadowed.erase(row.at("op").get<std::string>());
  }

  std::string names;
  for (const std::string& name : unshadowed) names += name + ' ';
  // docs/diagnosing/find-lost-precision.md lists these.
  EXPECT_EQ(names,
            "bernoulli binomial check compress decode_gradient encode_bitmap encode_gradient "
            "encode_threshold exponential gamma linalg.geqrf linalg.getrf linalg.lstsq linalg.matrix_rank "
            "linalg.pinv linalg.rcond linalg.rot linalg.swap linalg.to_sparse lognormal nan_to_num nextafter "
            "normal ones_like poisson truncated_normal uniform unique unique_all zeros_like ");
}

}  // namespace
}  // namespace opx::test
