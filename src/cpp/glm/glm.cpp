#include "glm/glm.hpp"

#include <memory>
#include <utility>

#include "glm/fitter.hpp"
#include "glm/tree.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

inline Fitter* new_fitter(const GlmProblem& problem, Poll poll) {
  return new NewtonFitter(problem, std::move(poll));
}

inline Solver make_tree(const GlmProblem& problem, bool exhaustive, Incumbents& incumbents,
                        Worker& worker) {
  const auto tree = std::make_shared<GlmTree>(problem, exhaustive, incumbents, worker);
  return [tree](Subproblem part) { tree->solve(std::move(part)); };
}

PYFASTSUB_END_KERNELS

PYFASTSUB_EXPORT(new_fitter)
PYFASTSUB_EXPORT(make_tree)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

std::unique_ptr<Fitter> make_fitter(const GlmProblem& problem, Poll poll) {
  return std::unique_ptr<Fitter>(PYFASTSUB_DISPATCH(new_fitter)(problem, std::move(poll)));
}

Remainder search_glm(const GlmProblem& problem, bool exhaustive, std::vector<Subproblem> parts,
                     Budget budget, Incumbents& incumbents, Heartbeat& heartbeat) {
  const auto make_solver = [&](Worker& worker) {
    return PYFASTSUB_DISPATCH(make_tree)(problem, exhaustive, incumbents, worker);
  };
  return run_in_parallel(std::move(parts), budget, make_solver, heartbeat);
}

}  // namespace pyfastsub
#endif
