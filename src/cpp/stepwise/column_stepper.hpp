// A Stepper for problems whose optional terms are all plain, many times quicker on small models.
// It sweeps only the model's own rows of the cross-products, so a step takes O(size x columns).
// That squares any collinearity, so its figures can only guide a search whose results QR then
// scores.
#pragma once

#include <cstdint>
#include <vector>

#include "base/heartbeat.hpp"
#include "base/matrix.hpp"
#include "linear/problem.hpp"
#include "stepwise/loops.hpp"
#include "stepwise/stepper.hpp"

namespace pyfastsub {

// Rows of the cross-products of [X y], computed when they are first wanted.
class CrossProducts {
 public:
  explicit CrossProducts(const Root& root);

  const double* row(int column);  // valid until the next call
  const double* diagonal() const { return diagonal_.data(); }
  double work() const { return work_; }

 private:
  Loops loops_ = Loops::active();
  Matrix<double> columns_;
  std::vector<double> diagonal_;
  std::vector<std::vector<double>> rows_;
  std::size_t n_held_ = 0;
  double work_ = 0;
};

class ColumnStepper {
 public:
  using Filter = Stepper::Filter;

  static bool suits(const Problem& problem);

  ColumnStepper(const Problem& problem, CrossProducts& products, Heartbeat& heartbeat);

  // These are as on Stepper.
  Model model() const;
  int size() const { return static_cast<int>(inside_.size()); }
  double rss() const { return lines_[kSquares][response_]; }
  double work() const { return work_ + products_.work(); }
  Move best_addition(const Criterion& criterion, Move best = {}, const Filter& filter = {}) const;
  Move best_removal(const Criterion& criterion, Move best = {}, const Filter& filter = {}) const;
  Move best_swap(const Criterion& criterion, bool any_width, Move best, const Filter& filter);
  bool make(const Move& move);
  void go_to(const Terms& terms);

 private:
  enum Line : std::uint8_t { kSquares, kInners, kOutside, kPivot, kLines };

  int column_of(int term) const { return problem_.terms[term].columns.front(); }
  Vacancy vacancy(int slot) const;
  void add(int column);
  void remove(int column);
  void sweep(int column, double sign);

  const Problem& problem_;
  CrossProducts& products_;
  Heartbeat& heartbeat_;
  Loops loops_ = Loops::active();
  int response_;
  int n_included_ = 0;  // columns, which have the first slots
  Columns inside_;
  // Per slot: the coefficients of the outside columns, and minus the inverse Gram matrix inside.
  std::vector<std::vector<double>> rows_;
  Matrix<double> lines_;
  int n_moves_ = 0;  // since the fit was made afresh
  double work_ = 0;
};

}  // namespace pyfastsub
