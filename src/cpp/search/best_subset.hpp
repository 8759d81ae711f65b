// The exact search. A careful planner works by QR and splits off what is singular, ill-conditioned
// or all but a perfect fit; the rest goes to a fast kernel. docs/search.md explains both.
#pragma once

#include <cstdint>
#include <vector>

#include "base/heartbeat.hpp"
#include "base/problem.hpp"
#include "search/incumbents.hpp"
#include "search/subproblem.hpp"
#include "search/work_pool.hpp"

namespace pyfastsub {

enum class Method : std::uint8_t { kBound, kExhaustive };

// Offers good models of each size: forward, then backward, with best-swap descent at each step.
void start_search(const Problem& problem, const std::vector<int>& included, double seconds,
                  Incumbents& incumbents, Heartbeat& heartbeat);

// Offers every model in `parts` that reaches its limit. Returns what there was no time for.
std::vector<Subproblem> search(const Problem& problem, const std::vector<int>& included,
                               Method method, std::vector<Subproblem> parts, Budget budget,
                               Incumbents& incumbents, Heartbeat& heartbeat);

// An estimate of the work that the search cannot avoid, in subsets scored by the fastest kernel.
// For branch and bound on independent columns that is next to nothing: the rest depends on the
// data.
double least_work(const Problem& problem, Method method, const std::vector<int>& included,
                  int max_size);

}  // namespace pyfastsub
