#include "linear/idle_terms.hpp"

#include <vector>

#include "linear/term_fit.hpp"

namespace pyfastsub {

IdleTerms::IdleTerms(const Problem& problem) : problem_(problem), fit_(problem.root) {
  std::vector<bool> is_suspect(problem.n_terms(), problem.basis.is_wide);
  for (const Dependency& dependency : problem.basis.dependencies) {
    is_suspect[problem.term_of[dependency.column]] = true;
    for (const int source : dependency.on) {
      is_suspect[problem.term_of[source]] = true;
    }
  }
  for (int term = 0; term < problem.n_terms(); ++term) {
    if (is_suspect[term] || problem.terms[term].columns.empty()) {
      suspects_.push_back(term);
    }
  }
}

bool IdleTerms::any_in(const Choices& choices) {
  constexpr int kMostRemembered = 1 << 16;
  const auto may_leave = [&](int term) { return problem_.rules.may_leave(choices, term); };
  key_.clear();
  for (const int term : suspects_) {
    if (choices[term] == Choice::kIn) {
      key_.push_back(may_leave(term) ? term : ~term);
    }
  }
  work_ += 300 + (10.0 * suspects_.size());
  if (answers_.size() > kMostRemembered) {
    answers_.clear();
  }
  const auto [answer, is_new] = answers_.try_emplace(key_);
  if (is_new) {
    Terms terms;
    for (const int entry : key_) {
      terms.push_back(entry < 0 ? ~entry : entry);
    }
    fit_.fit(problem_.columns_of(terms));
    answer->second = find_idle_term(problem_, terms, fit_, may_leave) >= 0;
  }
  return answer->second;
}

}  // namespace pyfastsub
