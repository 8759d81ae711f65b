// A regression whose terms are to be selected.
#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "base/heartbeat.hpp"

namespace pyfastsub {

using Columns = std::vector<int>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kRoundoff = 0x1p-53;

// Every column has unit norm, y too, so an RSS is a share of the total sum of squares. An RSS this
// small is rounding error, and counts as zero.
constexpr double kPerfectFit = 1e-26;

struct Term {
  Columns columns;
  std::vector<int> needs;       // the terms that must be in a model before this one may be
  std::vector<int> dependents;  // the terms that need this one

  int width() const { return static_cast<int>(columns.size()); }
  bool plain() const { return width() == 1 && needs.empty() && dependents.empty(); }
};

// A column that lies in the span of earlier ones.
struct Dependency {
  int column;
  Columns on;
};

struct Problem {
  // `root` is row-major, with y last, and must outlive the problem. Only its cross-products matter.
  // `needs` must be transitive.
  Problem(std::span<const double> root, int n_rows, const std::vector<Columns>& term_columns,
          const std::vector<std::vector<int>>& needs, double n_observations, bool centred,
          double rank_tolerance, Heartbeat& heartbeat);

  const double* row(int index) const { return &root_[index * (response + std::size_t{1})]; }
  void copy_column(int index, std::vector<double>& out) const;
  int n_terms() const { return static_cast<int>(terms.size()); }

  // Whether these sorted columns make up whole terms, with all that those need.
  bool admits(const Columns& columns) const;
  std::vector<int> terms_of(const Columns& columns) const;  // sorted

  int n_rows;
  int response;  // the position of y, which is also the number of design columns
  double n_observations;
  double dimension;  // a model of this size fits any y
  double rank_tolerance;
  std::vector<double> y;
  std::vector<int> height;  // per column: the rows below this are zero

  std::vector<Term> terms;
  std::vector<int> term_of;  // per column, or -1
  // The terms in the order that kernels walk them: needed before needing, and plain ones last.
  std::vector<int> order;
  std::vector<int> place;  // of each term in that order

  // The full model, less each column that would break the rank rule.
  Columns basis;
  double basis_rss = 1;
  std::vector<Dependency> dependencies;
  bool full_rank = false;  // then every subset passes the rank rule

 private:
  void find_basis(Heartbeat& heartbeat);

  std::span<const double> root_;
  std::vector<std::vector<double>> columns_;  // a copy that is quicker to read, unless it is large
};

}  // namespace pyfastsub
