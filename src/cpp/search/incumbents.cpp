#include "search/incumbents.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace pyfastsub {
namespace {

// Rounding makes models that are equal in exact arithmetic tie here too.
double rounded(double rss) {
  constexpr std::uint64_t kUnit = std::uint64_t{1} << (52 - 38);
  return std::bit_cast<double>((std::bit_cast<std::uint64_t>(rss) + (kUnit / 2)) & ~(kUnit - 1));
}

// At least the largest RSS that ties with this one.
double with_ties(double rss) { return (rss * (1 + 0x1p-37)) + kPerfectFit; }

}  // namespace

bool Incumbents::Better::operator()(const Model& left, const Model& right) const {
  const double left_rss = rounded(left.rss);
  const double right_rss = rounded(right.rss);
  return left_rss != right_rss ? left_rss < right_rss : left.columns < right.columns;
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
    limit = std::min(limit, with_ties(rounded(best_[size].rbegin()->rss)));
  }
  if (lowest_scores_.size() == goal_.n_best) {
    const double score = with_ties(lowest_scores_.top()) - kPerfectFit;
    limit = std::min(limit, with_ties((score - goal_.offset[size]) / goal_.slope[size]));
  }
  limits_[size] = limit;
}

bool Incumbents::offer(Model model) {
  const int size = static_cast<int>(model.columns.size());
  const std::scoped_lock lock(mutex_);
  std::set<Model, Better>& best = best_.at(size);
  if ((best.size() == goal_.n_best && !Better()(model, *best.rbegin())) ||
      !held_.insert(model.columns).second) {
    return false;
  }
  const double rss = rounded(model.rss);
  best.insert(std::move(model));
  if (best.size() > goal_.n_best) {
    held_.erase(best.rbegin()->columns);
    best.erase(std::prev(best.end()));
  }
  update_limit(size);
  if (!goal_.slope.empty() && wants(size)) {
    lowest_scores_.push((goal_.slope[size] * rss) + goal_.offset[size]);
    if (lowest_scores_.size() > goal_.n_best) {
      lowest_scores_.pop();
    }
    for (int other = 0; other <= max_size(); ++other) {
      update_limit(other);
    }
  }
  ++version_;
  return true;
}

bool Incumbents::holds(const Columns& columns) const {
  const std::scoped_lock lock(mutex_);
  return held_.contains(columns);
}

bool Incumbents::could_displace(const Columns& columns) const {
  const std::scoped_lock lock(mutex_);
  const std::set<Model, Better>& best = best_[columns.size()];
  return best.size() < goal_.n_best || best.rbegin()->rss > 0 || columns < best.rbegin()->columns;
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
