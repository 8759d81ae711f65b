#include "linear/estimates.hpp"

#include <numeric>

namespace pyfastsub {

void Estimands::express(std::span<const int> columns, std::vector<int>& estimates,
                        std::vector<Loading>& loadings) const {
  estimates.assign(1, n_design());
  loadings.clear();
  for (int position = 0; position < columns.size(); ++position) {
    loadings.push_back({0, position, on_intercept[columns[position]]});
    if (columns[position] < n_design()) {
      loadings.push_back({static_cast<int>(estimates.size()), position, 1});
      estimates.push_back(columns[position]);
    }
  }
  for (int position = 0; position < columns.size(); ++position) {
    if (columns[position] < n_design()) {
      continue;
    }
    for (const auto& [lender, factor] : borrowed[columns[position] - n_design()]) {
      const auto row = static_cast<int>(std::ranges::find(estimates, lender) - estimates.begin());
      if (row == estimates.size()) {
        estimates.push_back(lender);
      }
      loadings.push_back({row, position, factor});
    }
  }
}

Anchor::Anchor(const Estimands& estimands, LeastSquares& fit, int n_fixed, int n_free)
    : estimands(estimands) {
  std::vector<Estimands::Loading> loadings;
  estimands.express(std::span(fit.columns()).first(n_fixed), estimates, loadings);
  duals_.reset(size(), n_fixed);
  slopes.reset(size(), n_free);
  for (int column = 0; column < n_fixed; ++column) {
    const std::span<const double> inverse = fit.inverse_column(column);
    for (const auto& [row, position, factor] : loadings) {
      duals_[row][column] += position <= column ? factor * inverse[position] : 0;
    }
  }
  for (int row = 0; row < size(); ++row) {
    values.push_back(value_of(row, fit.rotated_response()));
    variances.push_back(sum_of_squares(std::span(duals_[row], n_fixed)));
  }
  variances.front() += estimands.intercept_variance;
}

double Anchor::value_of(int row, std::span<const double> rotated) const {
  return std::transform_reduce(duals_[row], duals_[row] + duals_.columns(), rotated.begin(), 0.0);
}

void Anchor::relate(int place, int column, std::span<const double> rotated) {
  for (int row = 0; row < size(); ++row) {
    slopes[row][place] = -value_of(row, rotated);
  }
  slopes[0][place] += estimands.on_intercept[column];
}

}  // namespace pyfastsub
