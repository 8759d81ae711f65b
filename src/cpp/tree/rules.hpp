// Which sets of terms are allowed, and what one decision implies for the others.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pyfastsub {

using Terms = std::vector<int>;

// What has been decided about each term. A model is a set of choices with none left free.
enum class Choice : std::uint8_t { kFree, kIn, kOut };
using Choices = std::vector<Choice>;

inline void flip(Choice& choice) { choice = choice == Choice::kIn ? Choice::kOut : Choice::kIn; }

Terms terms_in(const Choices& choices);  // sorted

class Rules {
 public:
  // A term enters only with those that it `needs`, which must be transitive and free of cycles. The
  // `included` terms, which must hold all that they need, are in every model. At most one term of
  // each of the `conflicts` enters; none may bar a term outright.
  Rules(std::vector<Terms> needs, const Terms& included, const std::vector<Terms>& conflicts);

  int n_terms() const { return static_cast<int>(needs_.size()); }
  const Terms& needs(int term) const { return needs_[term]; }
  const Terms& dependents(int term) const { return dependents_[term]; }
  // The terms that cannot be beside this one, for their own sake or that of what either needs.
  const Terms& conflicts(int term) const { return conflicts_[term]; }
  bool has_conflicts() const { return has_conflicts_; }
  bool is_included(int term) const { return start_[term] == Choice::kIn; }
  bool is_tied(int term) const { return !needs_[term].empty() || !dependents_[term].empty(); }

  // What is decided before any search.
  const Choices& start() const { return start_; }
  Choices only(const Terms& terms) const;

  // Each also makes the decisions that follow from this one.
  void put_in(Choices& choices, int term) const;
  void put_out(Choices& choices, int term) const;

  // Whether the step, on its own, keeps to the rules however the free terms are decided.
  bool may_enter(const Choices& choices, int term, int in_place_of = -1) const;
  bool may_leave(const Choices& choices, int term) const;

  bool admits(const Terms& sorted) const;

  // Sorted terms that come no later than those of any model that has the fixed ones, and adds this
  // many columns from the free ones.
  Terms earliest(Terms fixed, Terms free, int n_added) const;

  // At least as many columns as conflicts let any choice among these terms have.
  int most_columns(std::span<const int> terms, std::span<const int> widths) const;

 private:
  std::vector<Terms> needs_;
  std::vector<Terms> dependents_;
  std::vector<Terms> conflicts_;  // each sorted
  bool has_conflicts_ = false;
  Choices start_;
};

}  // namespace pyfastsub
