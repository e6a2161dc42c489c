#include "layouts.hpp"

#include <nlohmann/json.hpp>

#include <opx/creation.hpp>
#include <opx/profiler.hpp>

namespace bench {

std::vector<Contender> flagged_and_mended(const Problem& problem) {
  Problem flagged = problem;
  Problem mended = problem;
  if (problem.job->name == "add_transposed") {
    mended.job = &job_named("add");
    mended.y = problem.y.transpose().copy();
  } else {
    flagged.x = opx::zeros({2 * problem.x.size()}).slice(0, {.step = 2});
    flagged.x.assign(problem.x);
  }
  std::vector contenders{opx_contender(flagged, opx::Mode::operations),
                         opx_contender(mended, opx::Mode::disabled)};
  contenders[0].name = "flagged";
  contenders[1].name = "mended";
  opx::profiler::reset();
  return contenders;
}

Series error_of_price(const std::vector<Series>& times) {
  const nlohmann::json site = nlohmann::json::parse(opx::profiler::report().json()).at("sites").at(0);
  const double lost = site.at("lost_ns").get<double>() / site.at("calls").get<double>();
  return std::abs(lost - (times[0] - times[1])) / times[0];
}

}  // namespace bench
