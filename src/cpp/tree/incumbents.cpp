#include "tree/incumbents.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "base/assert.hpp"

namespace pyfastsub {
namespace {

// Rounding makes models that are equal in exact arithmetic tie here too.
double rounded(double loss) {
  constexpr std::uint64_t kUnit = std::uint64_t{1} << (52 - 38);
  return std::bit_cast<double>((std::bit_cast<std::uint64_t>(loss) + (kUnit / 2)) & ~(kUnit - 1));
}

// At least the largest loss that ties with this one.
double with_ties(double loss) { return (loss * (1 + 0x1p-37)) + kPerfectFit; }

bool comes_first(const Terms& left, const Terms& right) {
  const auto [ours, theirs] = std::ranges::mismatch(left, right);
  return ours != left.end() && (theirs == right.end() || *ours < *theirs);
}

}  // namespace

bool Incumbents::Better::operator()(const Model& left, const Model& right) const {
  const double left_loss = rounded(left.loss);
  const double right_loss = rounded(right.loss);
  return left_loss != right_loss ? left_loss < right_loss : comes_first(left.terms, right.terms);
}

Incumbents::Incumbents(Goal goal)
    : goal_(std::move(goal)), limits_(goal_.ceiling.size()), best_(goal_.ceiling.size()) {
  for (int size = 0; size <= max_size(); ++size) {
    update_limit(size);
  }
}

void Incumbents::update_limit(int size) {
  double limit = goal_.ceiling[size];
  if (best_[size].size() == goal_.n_best) {
    limit = std::min(limit, with_ties(rounded(best_[size].rbegin()->loss)));
  }
  if (goal_.criterion && !goal_.criterion->allows(size)) {
    limit = -1;
  } else if (goal_.criterion && lowest_scores_.size() == goal_.n_best) {
    const double score = with_ties(lowest_scores_.top()) - kPerfectFit;
    limit = std::min(limit, with_ties(goal_.criterion->loss_at(size, score)));
  }
  limits_[size] = limit;
}

bool Incumbents::offer(Model model) {
  const int size = model.size;
  PYFASTSUB_ASSERT(std::ranges::is_sorted(model.terms) && model.loss >= 0);
  const std::scoped_lock lock(mutex_);
  std::set<Model, Better>& best = best_.at(size);
  if ((best.size() == goal_.n_best && !Better()(model, *best.rbegin())) ||
      !held_.insert(model.terms).second) {
    return false;
  }
  const double loss = rounded(model.loss);
  best.insert(std::move(model));
  if (best.size() > goal_.n_best) {
    held_.erase(best.rbegin()->terms);
    best.erase(std::prev(best.end()));
  }
  update_limit(size);
  if (goal_.criterion && goal_.criterion->allows(size)) {
    const double score = goal_.criterion->score(size, loss);
    if (lowest_scores_.size() < goal_.n_best || score < lowest_scores_.top()) {
      lowest_scores_.push(score);
      if (lowest_scores_.size() > goal_.n_best) {
        lowest_scores_.pop();
      }
      for (int other = 0; other <= max_size(); ++other) {
        update_limit(other);
      }
    }
  }
  ++version_;
  return true;
}

bool Incumbents::holds(const Terms& terms) const {
  const std::scoped_lock lock(mutex_);
  return held_.contains(terms);
}

bool Incumbents::could_displace(const Terms& terms, int size, double least_loss) const {
  const std::scoped_lock lock(mutex_);
  const std::set<Model, Better>& best = best_[size];
  return best.size() < goal_.n_best || best.rbegin()->loss > least_loss ||
         comes_first(terms, best.rbegin()->terms);
}

std::vector<Model> Incumbents::models() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Model> models;
  for (const std::set<Model, Better>& best : best_) {
    models.insert(models.end(), best.begin(), best.end());
  }
  return models;
}

}  // namespace pyfastsub
