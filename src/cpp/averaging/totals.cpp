#include "averaging/totals.hpp"

#include <deque>
#include <iterator>
#include <mutex>

namespace pyfastsub {
namespace {

constexpr double kTie = 0x1p-30;

}  // namespace

bool Leaders::Heavier::operator()(const Entry& left, const Entry& right) const {
  const double lead = std::floor(left.first / kTie) - std::floor(right.first / kTie);
  return lead != 0 ? lead > 0 : left.second < right.second;
}

void Leaders::offer(double log_weight, Terms terms) {
  if (log_weight <= floor_ || !held_.insert(terms).second) {
    return;
  }
  entries_.emplace(log_weight, std::move(terms));
  if (entries_.size() > capacity_) {
    held_.erase(entries_.extract(std::prev(entries_.end())).value().second);
  }
  if (entries_.size() == capacity_) {
    floor_ = std::nextafter(entries_.rbegin()->first - kTie, -kInfinity);
  }
}

Totals Totals::blank() const {
  return {static_cast<int>(terms.size()), static_cast<int>(estimates.size()),
          Leaders(leaders.capacity(), leaders.floor())};
}

void Totals::merge(const Totals& other) {
  all.add(other.all);
  for (int term = 0; term < terms.size(); ++term) {
    terms[term].add(other.terms[term]);
  }
  for (int index = 0; index < estimates.size(); ++index) {
    estimates[index].add(other.estimates[index]);
  }
  for (auto& [log_weight, model] : other.leaders.entries()) {
    leaders.offer(log_weight, std::move(model));
  }
}

Remainder sum_in_parallel(std::vector<Subproblem> parts, Budget budget, Totals& totals,
                          Heartbeat& heartbeat,
                          const std::function<Solver(Totals&, Worker&)>& make_solver) {
  std::mutex mutex;  // protects `copies`
  std::deque<Totals> copies;
  const auto with_copy = [&](Worker& worker) {
    const std::scoped_lock lock(mutex);
    return make_solver(copies.emplace_back(totals.blank()), worker);
  };
  Remainder left = run_in_parallel(std::move(parts), budget, with_copy, heartbeat);
  for (const Totals& copy : copies) {
    totals.merge(copy);
  }
  return left;
}

}  // namespace pyfastsub
