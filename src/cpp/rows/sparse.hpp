// Weighting, centring and scaling of sparse columns that leaves them sparse.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "rows/rows.hpp"

namespace pyfastsub {

// Compressed columns, in none of which a row is repeated.
struct SparseColumns {
  const std::int32_t* starts;
  const std::int32_t* rows;
  const double* values;
};

// Puts the rows of [X y] that have a positive weight on the unit-norm scale.
//
// A column there is the stored one less its shift times the roots of the rows' shares of the
// weight. That would cancel digits where the mean is large against the spread, which takes a column
// that is mostly filled. Such a column, and y, is stored whole and centred, with no shift.
class SparseNormaliser {
 public:
  SparseNormaliser(SparseColumns X, Index width, const double* y, std::span<const double> weights,
                   bool centred);

  // Where each stored column starts, and the last one ends.
  const std::vector<Index>& starts() const { return starts_; }

  // Returns whether all was finite.
  bool write(std::int32_t* rows, double* values, double* shifts, Moments<double> moments) const;

 private:
  Index height() const { return static_cast<Index>(shares_.size()); }
  void gather(Index j, bool is_whole, std::int32_t* rows, double* values) const;
  double scale(std::span<double> values, const std::int32_t* rows, Moments<double> moments) const;

  SparseColumns X_;
  Index width_;
  bool centred_;
  double total_weight_ = 0;
  std::vector<std::int32_t> places_;  // of each row among those that are kept, or -1
  std::vector<double> y_;
  std::vector<double> shares_;
  std::vector<double> root_shares_;
  std::vector<Index> starts_{0};
};

}  // namespace pyfastsub
