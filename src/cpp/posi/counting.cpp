#include <algorithm>
#include <cmath>
#include <vector>

#include "posi/posi.hpp"

namespace pyfastsub {
namespace {

// Branches on terms until no rule is left among the free ones, whose sets a product then counts.
class Counter {
 public:
  Counter(const Problem& problem, const std::vector<int>& widths, int largest)
      : rules_(problem.rules), order_(problem.order), widths_(widths), counts_(largest + 1) {}

  std::vector<double> log_counts() {
    count(rules_.start(), 0);
    std::vector<double> logs(counts_.size());
    std::ranges::transform(counts_, logs.begin(), [](Count count) { return std::log(count); });
    return logs;
  }

 private:
  using Count = long double;  // where it overflows, infinity is still a bound
  // After this many steps the rules among free terms are ignored, which counts too many.
  static constexpr double kMostSteps = 1e8;

  // No free term before this place in the order is bound to another.
  void count(Choices choices, int place) {
    int size = 0;
    for (int term = 0; term < choices.size(); ++term) {
      size += choices[term] == Choice::kIn ? widths_[term] : 0;
    }
    const int room = static_cast<int>(counts_.size()) - 1 - size;
    steps_ += 3 * choices.size();
    if (room < 0) {
      return;
    }
    for (; place < order_.size() && steps_ < kMostSteps; ++place) {
      const int term = order_[place];
      if (choices[term] == Choice::kFree && is_bound(choices, term)) {
        if (widths_[term] <= room) {
          Choices with = choices;
          rules_.put_in(with, term);
          count(std::move(with), place + 1);
        }
        rules_.put_out(choices, term);
      }
    }
    add_free_sets(choices, size, room);
  }

  bool is_bound(const Choices& choices, int term) {
    const auto any_free = [&](const Terms& terms) {
      steps_ += terms.size();
      return std::ranges::any_of(terms, [&](int other) { return choices[other] == Choice::kFree; });
    };
    return any_free(rules_.dependents(term)) || any_free(rules_.needs(term)) ||
           any_free(rules_.conflicts(term));
  }

  void add_free_sets(const Choices& choices, int size, int room) {
    sets_.assign(1, 1);
    for (int term = 0; term < choices.size(); ++term) {
      if (const int width = widths_[term]; choices[term] == Choice::kFree && width <= room) {
        sets_.resize(std::min<int>(sets_.size() + width, room + 1));
        steps_ += sets_.size();
        for (int sum = static_cast<int>(sets_.size()) - 1; sum >= width; --sum) {
          sets_[sum] += sets_[sum - width];
        }
      }
    }
    for (int sum = 0; sum < sets_.size(); ++sum) {
      counts_[size + sum] += sets_[sum];
    }
  }

  const Rules& rules_;
  const Terms& order_;
  const std::vector<int>& widths_;
  std::vector<Count> counts_;
  std::vector<Count> sets_;
  double steps_ = 0;
};

}  // namespace

std::vector<double> count_models(const Problem& problem, const std::vector<int>& widths,
                                 int largest) {
  return Counter(problem, widths, largest).log_counts();
}

}  // namespace pyfastsub
