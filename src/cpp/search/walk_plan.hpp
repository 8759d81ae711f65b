// What must be decided before a sum over all subsets can leave a sub-problem to a kernel. The
// functions are in the order of asking. Each int is a free term to branch on, or -1.
#pragma once

#include "linear/problem.hpp"
#include "reduction/reduction.hpp"
#include "tree/subproblem.hpp"

namespace pyfastsub {

// Once the fixed terms are fitted: whether one could leave at no loss, so that no set is a model;
bool has_idle_term(const Problem& problem, const Subproblem& part, const Reduction& reduction);
// and a term that alone could keep an idle one from leaving.
int term_that_needs_idle_one(const Problem& problem, const Subproblem& part,
                             const Reduction& reduction);

// Once the free terms are listed.
int empty_or_bulky_term(const Problem& problem, const Reduced& reduced);

// Fits the free terms. After -1, every subset of them makes a model, and cross-products can be
// trusted with it.
int ill_conditioned_term(Reduction& reduction);

}  // namespace pyfastsub
