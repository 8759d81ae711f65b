#include "sparse_ridge/bound.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/numbers.hpp"

namespace pyfastsub {

RidgeBound::RidgeBound(const RidgeProblem& problem)
    : problem_(problem),
      products_(problem.n_columns()),
      scores_(problem.n_terms()),
      group_of_(problem.n_terms(), -1) {}

double RidgeBound::evaluate(const RidgeNode& node, const Terms& candidates, const float* residual) {
  square_ = inner_ = 0;
  for (int line = 0; line < problem_.n_rows(); ++line) {
    const double entry = residual[line];
    square_ += entry * entry;
    inner_ += entry * problem_.y[line];
  }
  // This covers both sums, and what QR can lose in scoring a model.
  inner_ = std::max(inner_ - (2 * kRoundoff * (problem_.n_rows() + 32) * std::sqrt(square_)), 0.0);
  find_scores(node, candidates, residual);
  rank(node, candidates);
  fill_slots(node);
  return inner_ > 0 ? inner_ * inner_ / (square_ + (most_ / problem_.penalty)) : 0;
}

void RidgeBound::find_scores(const RidgeNode& node, const Terms& candidates,
                             const float* residual) {
  for (const int term : grouped_) {
    group_of_[term] = -1;
  }
  grouped_.clear();
  for (int group = 0; group < node.groups.size(); ++group) {
    for (const int term : node.groups[group]) {
      group_of_[term] = group;
      grouped_.push_back(term);
    }
  }
  const auto lists = {&node.fixed, &candidates};
  columns_.clear();
  for (const Terms* terms : lists) {
    for (const int term : *terms) {
      for (const int column : problem_.columns_of(term)) {
        columns_.push_back(column);
      }
    }
  }
  problem_.loops.dots(problem_.columns, columns_, residual, products_.data());
  constexpr double kUnderflow = 1e-30;
  const double error = (RidgeLoops::dot_error(problem_.n_rows()) * std::sqrt(square_)) + kUnderflow;
  for (const Terms* terms : lists) {
    for (const int term : *terms) {
      double score = 0;
      for (const int column : problem_.columns_of(term)) {
        const double product = std::abs(products_[column]) + error;
        score += product * product;
      }
      scores_[term] = score;
    }
  }
  work += (columns_.size() * (problem_.work_of_dot() + 20)) + (10.0 * problem_.n_rows());
}

// Finds each group's leader, and enough of the best others to fill the slots and one more.
void RidgeBound::rank(const RidgeNode& node, const Terms& candidates) {
  const std::size_t n_wanted = node.slots - node.groups.size() + 1;
  leaders_.assign(node.groups.size(), -1);
  top_.clear();
  double entry_price = 0;
  for (int term : candidates) {
    const int group = group_of_[term];
    if (group >= 0 && (leaders_[group] < 0 || scores_[term] > scores_[leaders_[group]])) {
      std::swap(leaders_[group], term);
    }
    if (term >= 0 && scores_[term] > entry_price * problem_.width(term)) {
      const std::pair item(scores_[term] / problem_.width(term), problem_.width(term));
      top_.insert(std::ranges::upper_bound(top_, item, std::greater()), item);
      if (top_.size() >= n_wanted) {
        top_.resize(n_wanted);
        entry_price = top_.back().first;
      }
    }
  }
}

// Each leader takes a slot, and the others go by score per column, the last in part.
void RidgeBound::fill_slots(const RidgeNode& node) {
  most_ = 0;
  for (const int term : node.fixed) {
    most_ += scores_[term];
  }
  for (const int term : leaders_) {
    most_ += term >= 0 ? scores_[term] : 0;
  }
  int slots = node.slots - static_cast<int>(leaders_.size());
  last_in_ = kInfinity;
  first_out_ = 0;
  for (const auto& [price, width] : top_) {
    if (slots > 0) {
      most_ += price * std::min(width, slots);
      last_in_ = price;
    }
    slots -= width;
    if (slots < 0) {
      first_out_ = price;
      break;
    }
  }
  last_in_ = slots > 0 ? 0 : last_in_;
}

int RidgeBound::screen(RidgeNode& node, const Terms& candidates, double limit) const {
  // A model whose scores fall short of the most by more than this is above the limit.
  const double spare = most_ - (problem_.penalty * ((inner_ * inner_ / limit) - square_));
  int n_decided = 0;
  Terms entering;
  for (const int term : candidates) {
    const int group = group_of_[term];
    const int width = problem_.width(term);
    const double displaced = group < 0 ? last_in_ : std::min(last_in_, scores_[leaders_[group]]);
    if ((displaced * width) - scores_[term] > spare || width > node.slots) {
      problem_.rules.put_out(node.choices, term);
      ++n_decided;
    } else if (group < 0 && scores_[term] - (first_out_ * width) > spare) {
      entering.push_back(term);
    }
  }
  for (const int term : entering) {
    if (node.choices[term] == Choice::kOut) {  // No choice is left for it.
      node.lower = kInfinity;
      break;
    }
    problem_.rules.put_in(node.choices, term);
    ++n_decided;
  }
  return n_decided;
}

}  // namespace pyfastsub
