#include "sparse_ridge/node.hpp"

#include <algorithm>
#include <utility>

#include "base/numbers.hpp"
#include "tree/sizes.hpp"

namespace pyfastsub {

RidgeNode RidgeNode::of(const RidgeProblem& problem, Subproblem part, int size) {
  RidgeNode node;
  node.fixed = terms_in(part.choices);
  for (int term = 0; term < problem.n_terms(); ++term) {
    if (part.choices[term] == Choice::kFree && problem.width(term) > 0) {
      node.free.push_back(term);
    }
  }
  node.choices = std::move(part.choices);
  node.groups = std::move(part.groups);
  node.size = size;
  node.lower = part.lower[size];
  node.share = part.share;
  return node;
}

Subproblem RidgeNode::as_part() && {
  Subproblem part{std::move(choices), std::vector(size + 1, kInfinity), share};
  part.lower.back() = lower;
  part.groups = std::move(groups);
  return part;
}

bool RidgeNode::tidy(const RidgeProblem& problem) {
  const auto is_in = [&](int term) { return choices[term] == Choice::kIn; };
  const auto is_decided = [&](int term) { return choices[term] != Choice::kFree; };
  // Putting in the last term of a group can empty another, or satisfy it.
  for (int index = 0; index < groups.size(); ++index) {
    Terms& group = groups[index];
    const bool is_met = std::ranges::any_of(group, is_in);
    std::erase_if(group, is_decided);
    if (!is_met && group.empty()) {
      return false;
    }
    if (is_met || group.size() == 1) {
      if (!is_met) {
        problem.rules.put_in(choices, group.front());
      }
      groups.erase(groups.begin() + index);
      index = -1;
    }
  }
  std::erase_if(free, [&](int term) {
    if (is_in(term)) {
      fixed.push_back(term);
      std::ranges::copy_if(problem.rules.needs(term), std::back_inserter(fixed), [&](int needed) {
        return problem.width(needed) == 0 && std::ranges::count(fixed, needed) == 0;
      });
    }
    return is_decided(term);
  });
  slots = size - problem.size_of(fixed);
  return std::cmp_less_equal(groups.size(), slots) && can_fill_slots(problem);
}

int RidgeNode::group_of(int term) const {
  const auto group = std::ranges::find_if(
      groups, [&](const Terms& terms) { return std::ranges::binary_search(terms, term); });
  return group == groups.end() ? -1 : static_cast<int>(group - groups.begin());
}

bool RidgeNode::can_fill_slots(const RidgeProblem& problem) const {
  ReachableSizes reachable;
  for (auto term = free.begin(); term != free.end() && !reachable.contains(slots); ++term) {
    reachable.add(problem.width(*term));
  }
  if (!reachable.contains(slots) || !problem.rules.has_conflicts()) {
    return reachable.contains(slots);
  }
  std::vector<int> widths(free.size());
  std::ranges::transform(free, widths.begin(), [&](int term) { return problem.width(term); });
  return slots <= problem.rules.most_columns(free, widths);
}

}  // namespace pyfastsub
