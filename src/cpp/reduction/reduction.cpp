#include "reduction/reduction.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linear/term_fit.hpp"

namespace pyfastsub {
namespace {

// QR is exact for columns that differ from the given ones by about this much.
constexpr double kColumnError = 16 * kRoundoff;

double sum_of_roots(std::span<const double> values) {
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                               [](double value) { return std::sqrt(value); });
}

// A term enters whole, so any basis of it will do. In this one the costs of dropping its columns
// add up, which makes the bound much tighter.
void orthogonalise_within_terms(Reduced& reduced) {
  Matrix<double>& duals = reduced.inverse;
  for (int term = 0; term < reduced.n_terms(); ++term) {
    for (int pivot = reduced.starts[term + 1] - 1; pivot > reduced.starts[term]; --pivot) {
      for (int column = reduced.starts[term]; column < pivot; ++column) {
        double overlap = 0;
        double square = 0;
        for (int row = pivot; row < duals.rows(); ++row) {
          overlap += duals[row][column] * duals[row][pivot];
          square += duals[row][pivot] * duals[row][pivot];
        }
        for (int row = pivot; row < duals.rows(); ++row) {
          duals[row][column] -= overlap / square * duals[row][pivot];
        }
      }
    }
  }
}

}  // namespace

double Margin::error(double rss) const {
  return base + (slope * std::sqrt(std::max(rss - full_rss, 0.0)));
}

double Margin::above(double rss) const {
  const double norm = std::sqrt(rss) + error(rss);
  return norm * norm;
}

double Margin::below(double rss) const {
  const double norm = std::max(std::sqrt(rss) - error(rss), 0.0);
  return norm * norm;
}

void Reduction::fit_fixed(const Subproblem& part, bool in_given_order) {
  reduced_.fixed_terms = terms_in(part.choices);
  Columns columns = problem_.columns_of(reduced_.fixed_terms);
  if (in_given_order) {
    std::ranges::sort(columns);
  }
  fit_.fit(columns, [&] { worker_.poll(); });
  reduced_.fixed = fit_.columns();
  reduced_.fixed_rss = fit_.rss();
}

int Reduction::idle_term(const std::function<bool(int)>& filter) const {
  const bool is_possible = fit_.n_aliased() > 0 || problem_.may_overlap;
  return is_possible ? find_idle_term(problem_, reduced_.fixed_terms, fit_, filter) : -1;
}

void Reduction::clear_free() {
  reduced_.sets.clear();
  reduced_.free.clear();
  reduced_.terms.clear();
  reduced_.widths.clear();
  reduced_.starts.assign(1, 0);
}

void Reduction::append_free(int term, const Columns& columns) {
  reduced_.free.insert(reduced_.free.end(), columns.begin(), columns.end());
  reduced_.terms.push_back(term);
  reduced_.widths.push_back(static_cast<int>(columns.size()));
  reduced_.starts.push_back(reduced_.n_free());
}

void Reduction::list_free(const Subproblem& part) {
  clear_free();
  for (const int term : problem_.order) {
    if (part.choices[term] == Choice::kFree) {
      append_free(term, problem_.terms[term].columns);
    }
  }
}

void Reduction::list_free_that_fit(Subproblem& part) {
  const int room = part.largest_open() - reduced_.n_fixed();
  clear_free();
  for (const int term : problem_.order) {
    if (part.choices[term] != Choice::kFree) {
      continue;
    }
    const Term& candidate = problem_.terms[term];
    Columns adding;
    const bool is_trimmed = problem_.may_overlap && !candidate.is_plain;
    fit_.expect(std::span(candidate.columns).first(is_trimmed ? candidate.width() : 0));
    for (int place = 0; is_trimmed && place < candidate.width() && adding.size() <= room; ++place) {
      worker_.poll();
      if (fit_.offer(candidate.columns[place])) {
        adding.push_back(candidate.columns[place]);
      }
    }
    fit_.truncate(reduced_.n_fixed());
    const Columns& columns = is_trimmed ? adding : candidate.columns;
    if (std::ssize(columns) > room) {
      problem_.rules.put_out(part.choices, term);
    } else {
      append_free(term, columns);
    }
  }
}

void Reduction::take_response() {
  const std::span<const double> residual = fit_.rotated_response().subspan(reduced_.n_fixed());
  const double scale = reduced_.fixed_rss > 0 ? 1 / std::sqrt(reduced_.fixed_rss) : 0;
  reduced_.response.resize(residual.size());
  std::ranges::transform(residual, reduced_.response.begin(),
                         [&](double entry) { return entry * scale; });
}

void Reduction::project(int depth) {
  fit_.truncate(reduced_.n_fixed());
  const int n_rows = problem_.root.n_rows - reduced_.n_fixed();
  const double product_error = cross_product_error(depth, n_rows);
  // The fixed columns pass their errors on in proportion to the coefficients on them.
  const double column_error = kColumnError * (1 + sum_of_roots(fit_.variances()));

  reduced_.rows.reset(n_rows, reduced_.n_free());
  reduced_.shifts.clear();
  LeastSquares::Run rotated;
  for (int place = 0; place < reduced_.n_free(); ++place) {
    worker_.poll();
    fit_.rotate(reduced_.free[place], rotated);
    const double square = std::max(sum_of_squares(std::span(rotated).subspan(reduced_.n_fixed())),
                                   kRoundoff * kRoundoff);
    const double scale = 1 / std::sqrt(square);
    for (int row = 0; row < n_rows; ++row) {
      reduced_.rows[row][place] = rotated[reduced_.n_fixed() + row] * scale;
    }
    reduced_.shifts.push_back(product_error + (column_error / square));
  }
  take_response();
  reduced_.shifts.push_back(product_error +
                            (column_error * (depth + (2 / std::sqrt(reduced_.fixed_rss)))));
  margin_ = {};
}

Conditioning Reduction::fit_free(double max_inflation) {
  // Far enough under the rank tolerance that no choice of other columns could lift it over.
  const double negligible = kRankTolerance / 100;
  Conditioning conditioning{.max_rank = reduced_.n_fixed()};
  std::vector<double>& norms = reduced_.norms;
  norms.clear();
  inflation_ = 0;
  std::vector<double> inflation;
  dependent_.clear();
  magnification_ = 1;
  set_error_ = 0;
  fit_.expect(reduced_.free);
  for (const int column : reduced_.free) {
    worker_.poll();
    int culprit = column;
    std::ptrdiff_t n_involved = reduced_.n_free();
    if (fit_.size() < problem_.root.dimension) {
      fit_.push(column);
      const std::span<const double> pushed = fit_.factor_column(fit_.size() - 1);
      conditioning.max_rank += std::abs(pushed.back()) > negligible ? 1 : 0;
      norms.push_back(std::sqrt(sum_of_squares(pushed.subspan(reduced_.n_fixed()))));
      inflation.resize(norms.size());
      std::ranges::transform(fit_.variances().subspan(reduced_.n_fixed()), norms, inflation.begin(),
                             [](double variance, double norm) { return variance * norm * norm; });
      const double total = std::reduce(inflation.begin(), inflation.end());
      if (total > max_inflation) {
        const auto worst = std::ranges::max_element(inflation) - inflation.begin();
        culprit = fit_.columns()[reduced_.n_fixed() + worst];
        n_involved =
            std::ranges::count_if(inflation, [&](double one) { return one >= 1e-6 * total; });
      } else if (fit_.passes_rank_rule()) {
        inflation_ = total;
        continue;
      } else {
        n_involved = 1;
      }
      fit_.truncate(fit_.size() - 1);
      norms.pop_back();
    }
    conditioning.n_ways_out *= static_cast<double>(n_involved);
    if (conditioning.n_dependent++ == 0) {
      conditioning.term_to_blame = problem_.term_of[culprit];
    }
    dependent_.push_back({column, problem_.term_of[culprit]});
  }
  conditioning.least_rss = dependent_.empty() ? 0 : least_rss();
  return conditioning;
}

// A lower bound on the RSS of every subset of the fitted and dependent columns. An aliased one is
// not exactly in the span, and a model's coefficients magnify the difference. The margin covers
// coefficients up to 1e8, beyond which a model's own RSS is uncertain by as much.
double Reduction::least_rss() {
  constexpr double kLargestCoefficient = 1e8;
  const int size = fit_.size();
  double error = kColumnError;
  for (const Dependent& dependent : dependent_) {
    if (fit_.size() >= problem_.root.dimension) {
      break;
    }
    worker_.poll();
    fit_.push(dependent.column);
    if (const double distance = std::abs(fit_.factor_column(fit_.size() - 1).back());
        distance <= kExactTolerance) {
      error = std::max(error, distance);
      fit_.truncate(fit_.size() - 1);
    }
  }
  const Margin margin{.base = error * (kLargestCoefficient + sum_of_roots(fit_.variances()))};
  const double least = margin.below(fit_.rss());
  fit_.truncate(size);
  return least;
}

void Reduction::triangulate() {
  const int count = reduced_.n_free();
  reduced_.rows.reset(count, count);
  reduced_.inverse.reset(count, count);
  const int rank = fit_.size() - reduced_.n_fixed();
  for (int place = 0; place < rank; ++place) {
    const auto column = fit_.factor_column(reduced_.n_fixed() + place).subspan(reduced_.n_fixed());
    const auto inverse =
        fit_.inverse_column(reduced_.n_fixed() + place).subspan(reduced_.n_fixed());
    const double scale = 1 / reduced_.norms[place];
    for (int row = 0; row <= place; ++row) {
      reduced_.rows[row][place] = column[row] * scale;
      reduced_.inverse[place][row] = inverse[row] * reduced_.norms[row];
    }
  }
  orthogonalise_within_terms(reduced_);
  append_sets();
  take_response();
  const double residual = std::sqrt(sum_of_squares(std::span(reduced_.response).subspan(rank)));
  reduced_.response.resize(rank);
  reduced_.response.resize(count + 1);
  reduced_.response[count] = residual;
  reduced_.shifts.assign(count + 1, cross_product_error(count, count));

  double total_coefficient = 1;
  for (const double coefficient : fit_.coefficients()) {
    total_coefficient += std::abs(coefficient);
  }
  const double inverse_error =
      4 * kRoundoff * count * std::sqrt(count * inflation_ * reduced_.fixed_rss);
  const double column_error = (kColumnError + set_error_) * magnification_;
  margin_ = {.base = (column_error * total_coefficient) + (inverse_error * magnification_),
             .slope = column_error * sum_of_roots(fit_.variances()),
             .full_rss = fit_.rss()};
}

int Reduction::strongest_term() {
  const std::vector<double> coefficients = fit_.coefficients();
  const std::span<const double> variances = fit_.variances();
  const auto cost = [&](int position) {
    return coefficients[position] * coefficients[position] / variances[position];
  };
  int strongest = reduced_.n_fixed();
  for (int position = reduced_.n_fixed(); position < fit_.size(); ++position) {
    strongest = cost(position) > cost(strongest) ? position : strongest;
  }
  return problem_.term_of[fit_.columns()[strongest]];
}

}  // namespace pyfastsub
