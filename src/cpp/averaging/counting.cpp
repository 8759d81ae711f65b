#include "averaging/counting.hpp"

#include <algorithm>
#include <vector>

namespace pyfastsub {
namespace {

constexpr double kMost = 1e300;

// Takes `first` out of the free terms, with others that either all conflict or form a chain of
// needs. Returns the width of each choice among them but the empty one.
std::vector<int> take_group(const Rules& rules, Choices& left, std::span<const int> widths,
                            int first) {
  std::vector<int> options{widths[first]};
  left[first] = Choice::kOut;
  Terms rivals;
  for (const int other : rules.conflicts(first)) {
    if (left[other] == Choice::kFree && std::ranges::includes(rules.conflicts(other), rivals)) {
      rivals.push_back(other);
      options.push_back(widths[other]);
      left[other] = Choice::kOut;
    }
  }
  for (int last = first; rivals.empty();) {
    const Terms& dependents = rules.dependents(last);
    const auto next = std::ranges::find(dependents, Choice::kFree, [&](int t) { return left[t]; });
    if (next == dependents.end()) {
      break;
    }
    last = *next;
    options.push_back(options.back() + widths[last]);
    left[last] = Choice::kOut;
  }
  return options;
}

// `counts` holds the number of sets of each size. This gives each set one more choice.
void extend(std::vector<double>& counts, const std::vector<int>& options, int room) {
  counts.resize(std::min<std::size_t>(counts.size() + std::ranges::max(options), room + 1));
  for (int size = static_cast<int>(counts.size()) - 1; size >= 0; --size) {
    double total = counts[size];
    for (const int width : options) {
      total += width <= size ? counts[size - width] : 0;
    }
    counts[size] = std::min(total, kMost);
  }
}

}  // namespace

double count_models(const Rules& rules, const Choices& choices, std::span<const int> widths,
                    int room) {
  if (room < 0) {
    return 0;
  }
  Choices left = choices;
  std::vector<double> counts{1};
  int n_simple = 0;
  for (int term = 0; term < rules.n_terms(); ++term) {
    if (left[term] != Choice::kFree) {
      continue;
    }
    if (widths[term] == 1 && rules.dependents(term).empty() && rules.conflicts(term).empty()) {
      left[term] = Choice::kOut;
      ++n_simple;
    } else {
      extend(counts, take_group(rules, left, widths, term), room);
    }
  }
  double total = 0;
  double n_exactly = 1;  // sets of simple terms, of the size in hand
  double n_up_to = 0;
  for (int size = 0; size <= room; ++size) {
    n_up_to += n_exactly;
    n_exactly = std::min(n_exactly * (n_simple - size) / (size + 1), kMost);
    total += room - size < counts.size() ? n_up_to * counts[room - size] : 0;
  }
  return std::min(total, kMost);
}

}  // namespace pyfastsub
