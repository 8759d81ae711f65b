#include "stepwise/column_stepper.hpp"

#include <algorithm>
#include <utility>

namespace pyfastsub {
namespace {

// Cross-products cannot tell a smaller squared distance from their own rounding errors.
constexpr double kSmallestSquare = 1e-10;

}  // namespace

CrossProducts::CrossProducts(const Root& root)
    : columns_(root.n_rows, root.response + 1),
      diagonal_(columns_.stride()),
      rows_(root.response + 1) {
  for (int line = 0; line < root.n_rows; ++line) {
    std::copy_n(root.row(line), root.response + 1, columns_[line]);
    for (int column = 0; column <= root.response; ++column) {
      diagonal_[column] += columns_[line][column] * columns_[line][column];
    }
  }
}

const double* CrossProducts::row(int column) {
  constexpr std::size_t kMostHeld = 1 << 24;  // 128 MB
  if (rows_[column].empty()) {
    n_held_ += diagonal_.size();
    if (n_held_ > kMostHeld) {
      rows_ = std::vector<std::vector<double>>(rows_.size());
      n_held_ = 0;
    }
    std::vector<double> vector(columns_.rows());
    for (int line = 0; line < columns_.rows(); ++line) {
      vector[line] = columns_[line][column];
    }
    rows_[column].resize(diagonal_.size());
    loops_.inner_products(columns_, vector.data(), rows_[column].data());
    work_ += 0.5 * columns_.rows() * columns_.stride();
  }
  return rows_[column].data();
}

bool ColumnStepper::suits(const Problem& problem) {
  const auto is_simple = [&](int term) {
    return problem.rules.is_included(term) ? !problem.terms[term].is_bulky
                                           : problem.is_exchangeable(term);
  };
  return std::ranges::all_of(problem.order, is_simple);
}

ColumnStepper::ColumnStepper(const Problem& problem, CrossProducts& products, Heartbeat& heartbeat)
    : problem_(problem),
      products_(products),
      heartbeat_(heartbeat),
      response_(problem.root.response) {
  go_to({});
}

Model ColumnStepper::model() const {
  Terms terms = terms_in(problem_.rules.start());
  for (int slot = n_included_; slot < size(); ++slot) {
    terms.push_back(problem_.term_of[inside_[slot]]);
  }
  std::ranges::sort(terms);
  return {std::move(terms), size(), rss()};
}

// Starts afresh, which also sheds the rounding errors so far.
void ColumnStepper::go_to(const Terms& terms) {
  inside_.clear();
  n_moves_ = 0;
  lines_.reset(kLines, response_ + 1);
  std::copy_n(products_.diagonal(), response_ + 1, lines_[kSquares]);
  std::copy_n(products_.row(response_), response_ + 1, lines_[kInners]);
  for (const Term& term : problem_.terms) {
    for (const int column : term.columns) {
      lines_[kOutside][column] = 1;
    }
  }
  for (const int column : problem_.columns_of(terms_in(problem_.rules.start()))) {
    add(column);
  }
  n_included_ = size();
  for (const int term : terms) {
    if (!problem_.rules.is_included(term)) {
      add(column_of(term));
    }
  }
}

// The sweep operator on the pivot row, which is that of `column`. Its inverse has `sign` -1.
void ColumnStepper::sweep(int column, double sign) {
  heartbeat_.beat();
  const double* pivot = lines_[kPivot];
  const double reciprocal = 1 / pivot[column];
  for (int slot = 0; slot < size(); ++slot) {
    const double multiple = pivot[inside_[slot]] * reciprocal;
    loops_.subtract_multiple(rows_[slot].data(), multiple, pivot, response_ + 1);
    rows_[slot][column] = sign * multiple;
  }
  loops_.subtract_multiple(lines_[kInners], pivot[response_] * reciprocal, pivot, response_ + 1);
  for (int other = 0; other <= response_; ++other) {
    lines_[kSquares][other] -= pivot[other] * pivot[other] * reciprocal;
  }
  lines_[kOutside][column] = sign > 0 ? 0 : 1;
  work_ += 500 + ((8 + (0.7 * size())) * lines_.stride());
}

void ColumnStepper::add(int column) {
  double* pivot = lines_[kPivot];
  std::copy_n(products_.row(column), response_ + 1, pivot);
  for (int slot = 0; slot < size(); ++slot) {
    loops_.subtract_multiple(pivot, rows_[slot][column], products_.row(inside_[slot]),
                             response_ + 1);
  }
  for (int slot = 0; slot < size(); ++slot) {
    pivot[inside_[slot]] = rows_[slot][column];
  }
  pivot[column] = std::max(pivot[column], kRoundoff);
  sweep(column, 1);

  rows_.resize(std::max<std::size_t>(rows_.size(), size() + 1));
  std::vector<double>& row = rows_[size()];
  row.assign(lines_.stride(), 0);
  loops_.subtract_multiple(row.data(), -1 / pivot[column], pivot, response_ + 1);
  row[column] = -1 / pivot[column];
  lines_[kSquares][column] = 1 / kSmallestSquare;  // keeps it out of the scans
  inside_.push_back(column);
}

void ColumnStepper::remove(int column) {
  const auto slot = std::ranges::find(inside_, column) - inside_.begin();
  double* pivot = lines_[kPivot];
  std::ranges::copy(rows_[slot], pivot);
  std::swap(rows_[slot], rows_[size() - 1]);
  inside_[slot] = inside_.back();
  inside_.pop_back();
  sweep(column, -1);
  lines_[kSquares][column] = -1 / pivot[column];
  lines_[kInners][column] = -pivot[response_] / pivot[column];
}

Vacancy ColumnStepper::vacancy(int slot) const {
  const double precision = -1 / rows_[slot][inside_[slot]];
  return {rows_[slot].data(), precision,        lines_[kSquares],
          lines_[kInners],    lines_[kOutside], response_};
}

Move ColumnStepper::best_addition(const Criterion& criterion, Move best,
                                  const Filter& filter) const {
  for (int column = 0; column < response_ && size() < problem_.basis.rank(); ++column) {
    const double square = lines_[kSquares][column];
    const double inner = lines_[kInners][column];
    if (lines_[kOutside][column] != 0 && square > kSmallestSquare) {
      const double score = criterion.score(size() + 1, rss() - (inner * inner / square));
      best.consider({.entering = problem_.term_of[column], .score = score}, filter);
    }
  }
  return best;
}

Move ColumnStepper::best_removal(const Criterion& criterion, Move best,
                                 const Filter& filter) const {
  for (int slot = n_included_; slot < size(); ++slot) {
    const double score = criterion.score(size() - 1, vacancy(slot).rss());
    best.consider({.leaving = problem_.term_of[inside_[slot]], .score = score}, filter);
  }
  return best;
}

Move ColumnStepper::best_swap(const Criterion& criterion, bool /*any_width*/, Move best,
                              const Filter& filter) {
  const auto bar = [&] { return criterion.loss_at(size(), best.score * (1 - kTie)); };
  for (int slot = n_included_; slot < size() && criterion.allows(size()); ++slot) {
    const int leaving = problem_.term_of[inside_[slot]];
    scan_replacements(loops_, vacancy(slot), kSmallestSquare, bar(), [&](int column, double rss) {
      best.consider({leaving, problem_.term_of[column], criterion.score(size(), rss)}, filter);
      return bar();
    });
    work_ += 200 + lines_.stride();
  }
  return best;
}

bool ColumnStepper::make(const Move& move) {
  if (move.leaving >= 0) {
    remove(column_of(move.leaving));
  }
  if (move.entering >= 0) {
    add(column_of(move.entering));
  }
  if (++n_moves_ > 50 + size()) {
    go_to(model().terms);
  }
  return move.exists();
}

}  // namespace pyfastsub
