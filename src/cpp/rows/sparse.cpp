#include "rows/sparse.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numeric>

namespace pyfastsub {
namespace {

// Up to this share of the weight in its entries, a column's mean is at most twice its spread.
constexpr double kMostlyFilled = 0.8;

}  // namespace

SparseNormaliser::SparseNormaliser(SparseColumns X, Index width, const double* y,
                                   std::span<const double> weights, bool centred)
    : X_(X), width_(width), centred_(centred), places_(weights.size(), -1) {
  for (Index i = 0; i < std::ssize(weights); ++i) {
    if (weights[i] > 0) {
      places_[i] = height();
      y_.push_back(y[i]);
      shares_.push_back(weights[i]);
      total_weight_ += weights[i];
    }
  }
  for (double& share : shares_) {
    share /= total_weight_;
    root_shares_.push_back(std::sqrt(share));
  }
  for (Index j = 0; j < width; ++j) {
    double filled = 0;
    Index count = 0;
    for (Index k = X.starts[j]; k < X.starts[j + 1]; ++k) {
      filled += weights[X.rows[k]];
      count += static_cast<Index>(weights[X.rows[k]] > 0);
    }
    const bool is_whole = centred && filled > kMostlyFilled * total_weight_;
    starts_.push_back(starts_.back() + (is_whole ? height() : count));
  }
  starts_.push_back(starts_.back() + height());
}

bool SparseNormaliser::write(std::int32_t* rows, double* values, double* shifts,
                             Moments<double> moments) const {
  for (Index j = 0; j <= width_; ++j) {
    const std::span column(values + starts_[j], values + starts_[j + 1]);
    const bool is_whole = std::ssize(column) == height();
    gather(j, is_whole, rows + starts_[j], column.data());
    std::array<double, 3> found{};
    const Moments<double> own(found.data(), 1);
    shifts[j] = 0;
    if (is_whole) {
      normalise_rows(column.data(), height(), 1, shares_.data(), total_weight_, centred_, own);
    } else {
      shifts[j] = scale(column, rows + starts_[j], own);
    }
    moments.origin[j] = *own.origin;
    moments.offset[j] = *own.offset;
    moments.norm[j] = *own.norm;
    if (!std::isfinite(*own.norm)) {
      return false;
    }
  }
  return true;
}

void SparseNormaliser::gather(Index j, bool is_whole, std::int32_t* rows, double* values) const {
  if (is_whole) {
    std::iota(rows, rows + height(), 0);
    std::fill_n(values, height(), 0.0);
  }
  if (j == width_) {
    std::ranges::copy(y_, values);
    return;
  }
  Index count = 0;
  for (Index k = X_.starts[j]; k < X_.starts[j + 1]; ++k) {
    const std::int32_t place = places_[X_.rows[k]];
    if (!is_whole) {  // without a branch: a row that is left out is overwritten, at last by y
      rows[count] = place;
      values[count] = X_.values[k];
      count += static_cast<Index>(place >= 0);
    } else if (place >= 0) {
      values[place] = X_.values[k];
    }
  }
}

// Returns the shift. Sums are taken in units of the largest entry, so that squares stay in range.
double SparseNormaliser::scale(std::span<double> values, const std::int32_t* rows,
                               Moments<double> moments) const {
  constexpr double kSmallestUnit = 1e-300;
  double unit = kSmallestUnit;
  for (const double value : values) {
    unit = std::max(unit, std::fabs(value));
  }
  const double shrink = 1 / unit;
  double mean = 0;
  double squares = 0;
  for (Index k = 0; k < std::ssize(values); ++k) {
    const double value = values[k] = values[k] * shrink * root_shares_[rows[k]];
    mean += value * root_shares_[rows[k]];
    squares += value * value;
  }
  mean = centred_ ? mean : 0;
  const double spread = std::sqrt(squares - (mean * mean));
  const double to_unit = spread > 0 ? 1 / spread : 0;
  for (double& value : values) {
    value *= to_unit;
  }
  *moments.origin = mean * unit;
  *moments.offset = 0;
  *moments.norm = spread * unit * std::sqrt(total_weight_);
  return mean * to_unit;
}

}  // namespace pyfastsub
