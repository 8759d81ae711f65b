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

Rules::Rules(std::vector<Terms> needs, const Terms& included)
    : needs_(std::move(needs)), dependents_(needs_.size()), start_(needs_.size(), Choice::kFree) {
  set_all(start_, included, Choice::kIn);
  for (int term = 0; term < n_terms(); ++term) {
    // Needing a term that is always there ties nothing.
    std::erase_if(needs_[term], [&](int needed) { return start_.at(needed) == Choice::kIn; });
    for (const int needed : needs_[term]) {
      dependents_[needed].push_back(term);
    }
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
}

void Rules::put_out(Choices& choices, int term) const {
  choices[term] = Choice::kOut;
  set_all(choices, dependents_[term], Choice::kOut);
}

bool Rules::may_enter(const Choices& choices, int term) const {
  return choices[term] != Choice::kIn && all_are(choices, needs_[term], Choice::kIn);
}

bool Rules::may_leave(const Choices& choices, int term) const {
  return choices[term] == Choice::kIn && !is_included(term) &&
         all_are(choices, dependents_[term], Choice::kOut);
}

bool Rules::admits(const Terms& sorted) const {
  const auto is_present = [&](int term) { return std::ranges::binary_search(sorted, term); };
  return std::ranges::all_of(
      sorted, [&](int term) { return std::ranges::all_of(needs_[term], is_present); });
}

}  // namespace pyfastsub
