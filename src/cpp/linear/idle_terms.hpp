// Tells, again and again, whether a set of terms has one that could leave at no loss.
#pragma once

#include <map>

#include "linear/least_squares.hpp"
#include "linear/problem.hpp"

namespace pyfastsub {

// Only the terms that take part in dependencies matter, so an answer serves many sets.
class IdleTerms {
 public:
  explicit IdleTerms(const Problem& problem);

  bool any_in(const Choices& choices);
  double work() const { return work_ + fit_.work(); }

 private:
  const Problem& problem_;
  Terms suspects_;
  LeastSquares fit_;
  Terms key_;  // the suspects that are in; complemented, those that may not leave
  std::map<Terms, bool> answers_;
  double work_ = 0;
};

}  // namespace pyfastsub
