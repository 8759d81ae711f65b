#include "tree/rules.hpp"

#include <algorithm>
#include <utility>

namespace pyfastsub {
namespace {

bool all_are(const Choices& choices, const Terms& terms, Choice choice) {
  return std::ranges::all_of(terms, [&](int term) { return choices[term] == choice; });
}

void set_all(Choices& choices, const Terms& terms, Choice choice) {
  for (const int term : terms) {
    choices.at(term) = choice;
  }
}

}  // namespace

Terms terms_in(const Choices& choices) {
  Terms terms;
  for (int term = 0; term < choices.size(); ++term) {
    if (choices[term] == Choice::kIn) {
      terms.push_back(term);
    }
  }
  return terms;
}

Rules::Rules(std::vector<Terms> needs, const Terms& included, const std::vector<Terms>& conflicts)
    : needs_(std::move(needs)),
      dependents_(needs_.size()),
      conflicts_(needs_.size()),
      has_conflicts_(!conflicts.empty()),
      start_(needs_.size(), Choice::kFree) {
  set_all(start_, included, Choice::kIn);
  for (int term = 0; term < n_terms(); ++term) {
    // Needing a term that is always there ties nothing.
    std::erase_if(needs_[term], [&](int needed) { return start_.at(needed) == Choice::kIn; });
    for (const int needed : needs_[term]) {
      dependents_[needed].push_back(term);
    }
  }
  for (const Terms& group : conflicts) {
    std::vector<std::pair<int, int>> bringing;  // a term, and the member that it brings in
    for (const int member : group) {
      bringing.emplace_back(member, member);
      for (const int dependent : dependents_.at(member)) {
        bringing.emplace_back(dependent, member);
      }
    }
    for (const auto& [term, member] : bringing) {
      for (const auto& [other, other_member] : bringing) {
        if (member != other_member) {
          conflicts_[term].push_back(other);
        }
      }
    }
  }
  for (Terms& terms : conflicts_) {
    std::ranges::sort(terms);
    terms.erase(std::ranges::unique(terms).begin(), terms.end());
  }
}

Choices Rules::only(const Terms& terms) const {
  Choices choices(n_terms(), Choice::kOut);
  set_all(choices, terms, Choice::kIn);
  return choices;
}

void Rules::put_in(Choices& choices, int term) const {
  choices[term] = Choice::kIn;
  set_all(choices, needs_[term], Choice::kIn);
  set_all(choices, conflicts_[term], Choice::kOut);
}

void Rules::put_out(Choices& choices, int term) const {
  choices[term] = Choice::kOut;
  set_all(choices, dependents_[term], Choice::kOut);
}

bool Rules::may_enter(const Choices& choices, int term, int in_place_of) const {
  const auto stays = [&](int other) {
    return choices[other] == Choice::kIn && other != in_place_of;
  };
  return choices[term] != Choice::kIn && std::ranges::all_of(needs_[term], stays) &&
         std::ranges::none_of(conflicts_[term], stays);
}

bool Rules::may_leave(const Choices& choices, int term) const {
  return choices[term] == Choice::kIn && !is_included(term) &&
         all_are(choices, dependents_[term], Choice::kOut);
}

bool Rules::admits(const Terms& sorted) const {
  const auto is_present = [&](int term) { return std::ranges::binary_search(sorted, term); };
  return std::ranges::all_of(sorted, [&](int term) {
    return std::ranges::all_of(needs_[term], is_present) &&
           std::ranges::none_of(conflicts_[term], is_present);
  });
}

Terms Rules::earliest(Terms fixed, Terms free, int n_added) const {
  std::ranges::sort(free);
  for (auto term = free.begin(); term != free.end() && n_added > 0; ++term) {
    fixed.push_back(*term);
    n_added -= dependents_[*term].empty() ? 1 : 0;  // one that is needed may be idle
  }
  std::ranges::sort(fixed);
  return fixed;
}

// Covers the terms by groups that all conflict with each other, and counts the widest of each.
int Rules::most_columns(std::span<const int> terms, std::span<const int> widths) const {
  std::vector<int> uncovered(n_terms());  // the width of each term that is in no group yet
  for (int index = 0; index < terms.size(); ++index) {
    uncovered[terms[index]] = widths[index];
  }
  int total = 0;
  Terms group;
  for (const int first : terms) {
    int widest = std::exchange(uncovered[first], 0);
    group.clear();
    for (const int other : conflicts_[first]) {
      if (widest > 0 && uncovered[other] > 0 && std::ranges::includes(conflicts_[other], group)) {
        group.push_back(other);
        widest = std::max(widest, std::exchange(uncovered[other], 0));
      }
    }
    total += widest;
  }
  return total;
}

}  // namespace pyfastsub
