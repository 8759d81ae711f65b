// The quadratic picture of a node's fit: for each free term, the direction in which dropping it
// moves the coefficients, its Wald statistic, and how the directions correlate. It guides the
// search, and proves nothing.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/matrix.hpp"
#include "glm/information.hpp"
#include "glm/newton.hpp"
#include "glm/problem.hpp"
#include "glm/products.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

class Wald {
 public:
  // A combination of the term's coefficients, with variance 1, that is 0 in any model without it.
  struct Contrast {
    int term;
    int width;          // that the term adds to any model's size, at least
    double at_present;  // its value at the fit's coefficients,
    double z;           // and after one more step
  };

  Wald(const GlmProblem& problem, Newton& newton)
      : problem_(problem), newton_(newton), place_(problem.intercept()) {}

  void assign(const Terms& free) {
    contrasts_.clear();
    entangled_.clear();
    for (int place = problem_.has_intercept ? 1 : 0; place < size(); ++place) {
      place_[newton_.columns()[place]] = place;
    }
    products_.reset(static_cast<int>(free.size()), size());
    moves_.reset(static_cast<int>(free.size()), size());
    for (const int term : free) {
      add_contrast(term);
    }
    correlations_.reset(count(), count());
    for (int row = 0; row < count(); ++row) {
      dots([&](Index other) { return moves_[other]; }, row, products_[row], padded(size()),
           correlations_[row]);
      for (int other = 0; other < row; ++other) {
        correlations_[other][row] = correlations_[row][other];
      }
      correlations_[row][row] = 1;
    }
  }

  int count() const { return static_cast<int>(contrasts_.size()); }
  const std::vector<Contrast>& contrasts() const { return contrasts_; }
  // Terms with a column that others could stand in for, if only in the rows that are not settled.
  const Terms& entangled() const { return entangled_; }
  // Each contrast's weights, as products with the fit's basis.
  const Matrix<double>& products() const { return products_; }
  const Matrix<double>& correlations() const { return correlations_; }

  // Favours a term that is costly to drop, or gains much if added, and that is collinear;
  // and one whose cost is `understated`, if that is known, since both branches then gain.
  int strongest_term(const std::vector<double>& understated, double price) {
    Matrix<double>& swept = scratch_;
    swept.reset(count() + 2, count() + 1);
    for (int j = 0; j < count(); ++j) {
      std::copy_n(correlations_[j], count(), swept[j]);
      swept[j][j] += 1e-9;
      swept[j][count()] = swept[count()][j] = contrasts_[j].z;
    }
    for (int j = 0; j < count(); ++j) {
      sweep(swept, count() + 1, j);
    }
    int best = 0;
    double best_score = -1;
    for (int j = 0; j < count(); ++j) {
      const double inflation = -swept[j][j];
      const double gain = swept[j][count()] * swept[j][count()] / inflation;
      const double cost = contrasts_[j].z * contrasts_[j].z;
      double score = (cost + (0.4 * gain)) * std::sqrt(inflation);
      if (!understated.empty()) {
        const double if_kept = std::max((price * contrasts_[j].width) - cost, 0.3 * price);
        score += 8 * std::sqrt(if_kept * understated[contrasts_[j].term]);
      }
      if (score > best_score) {
        best = j;
        best_score = score;
      }
    }
    return contrasts_[best].term;
  }

  // That with the largest coefficients, which may be what separates.
  int largest_term(const Terms& terms) const {
    return std::ranges::max(terms, {}, [&](int term) {
      double total = 0;
      for (const int column : problem_.linear.terms[term].columns) {
        total += std::abs(newton_.coefficients()[place_[column]]);
      }
      return total;
    });
  }

  // Near the coefficients of the fit without this term.
  Coefficients without(int term) const {
    std::vector<double> values(size());
    const auto found = std::ranges::find(contrasts_, term, &Contrast::term);
    if (found != contrasts_.end()) {
      add(-found->z, moves_[found - contrasts_.begin()], size(), values.data());
      newton_.information().from_basis(values.data());
    }
    add(1, newton_.coefficients().data(), size(), values.data());
    add(1, newton_.step().data(), size(), values.data());
    return newton_.spread(values);
  }

 private:
  int size() const { return static_cast<int>(newton_.columns().size()); }
  double after_step(int place) const {
    return newton_.coefficients()[place] + newton_.step()[place];
  }

  // The places of the term's estimable columns. Their own products fill the rows of `singles_`.
  std::vector<int> estimable(const Columns& columns) {
    std::vector<int> places;
    singles_.reset(static_cast<int>(columns.size()), size());
    for (const int column : columns) {
      double* products = singles_[static_cast<int>(places.size())];
      std::fill_n(products, size(), 0);
      products[place_[column]] = 1;
      newton_.information().to_basis(products);
      if (newton_.information().unattainable(products) < 1e-24) {
        places.push_back(place_[column]);
      }
    }
    return places;
  }

  // The weights that give the largest statistic: the inverse covariance times the coefficients.
  std::vector<double> best_weights(const std::vector<int>& places) {
    const int width = static_cast<int>(places.size());
    std::vector<double> weights(width, 1);
    if (width < 2) {
      return weights;
    }
    std::vector<double> move(size());
    scratch_.reset(width + 2, width + 1);
    for (int j = 0; j < width; ++j) {
      solve_by(newton_.information().inverse(), size(), singles_[j], move.data());
      dots([&](Index other) { return singles_[other]; }, width, move.data(), size(), scratch_[j]);
      scratch_[j][j] *= 1 + 1e-9;
      scratch_[j][width] = scratch_[width][j] = after_step(places[j]);
    }
    for (int j = 0; j < width; ++j) {
      sweep(scratch_, width + 1, j);
    }
    std::copy_n(scratch_[width], width, weights.begin());
    return weights;
  }

  void add_contrast(int term) {
    const Columns& columns = problem_.linear.terms[term].columns;
    const std::vector<int> places = estimable(columns);
    if (places.size() < columns.size()) {
      entangled_.push_back(term);
    }
    const std::vector<double> weights = best_weights(places);
    const int width =
        static_cast<int>(problem_.linear.is_full_rank() ? columns.size() : places.size());
    Contrast contrast{term, width, 0, 0};
    double* products = products_[count()];
    double* move = moves_[count()];
    std::fill_n(products, size(), 0);
    for (int j = 0; j < places.size(); ++j) {
      add(weights[j], singles_[j], size(), products);
      contrast.at_present += weights[j] * newton_.coefficients()[places[j]];
      contrast.z += weights[j] * after_step(places[j]);
    }
    solve_by(newton_.information().inverse(), size(), products, move);
    const double scale = 1 / std::sqrt(dot(products, move, size()));
    if (std::isfinite(scale)) {
      for (int place = 0; place < size(); ++place) {
        products[place] *= scale;
        move[place] *= scale;
      }
      contrast.at_present *= scale;
      contrast.z *= scale;
      contrasts_.push_back(contrast);
    }
  }

  const GlmProblem& problem_;
  Newton& newton_;
  std::vector<int> place_;  // of each column in the fit
  std::vector<Contrast> contrasts_;
  Terms entangled_;
  Matrix<double> products_;
  Matrix<double> moves_;  // of the coefficients on the basis, per unit of each contrast
  Matrix<double> correlations_;
  Matrix<double> singles_;
  Matrix<double> scratch_;
};

// As GlmProblem::understated. With heavy tails a term can be worth many times its Wald statistic.
inline std::vector<double> find_understated(const GlmProblem& problem, const Poll& poll) {
  const Problem& linear = problem.linear;
  const Stopping stopping = Stopping::rough(problem.unit_deviance());
  Newton full(problem, poll);
  Newton fewer(problem, poll);
  full.fit(linear.columns_of(linear.order), {}, stopping);
  Wald wald(problem, full);
  wald.assign(linear.order);
  std::vector<double> understated(linear.n_terms());
  for (const Wald::Contrast& contrast : wald.contrasts()) {
    Terms others = linear.order;
    std::erase(others, contrast.term);
    fewer.fit(linear.columns_of(others), wald.without(contrast.term), stopping);
    const double cost = fewer.least_deviance() - full.least_deviance();
    understated[contrast.term] = std::max(cost - (contrast.z * contrast.z), 0.0);
  }
  return understated;
}

PYFASTSUB_END_KERNELS
