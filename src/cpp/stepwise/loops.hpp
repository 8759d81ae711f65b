// The vector loops of the sweeps. Every run is padded as a row of a Matrix is.
#pragma once

#include "base/matrix.hpp"

namespace pyfastsub {

// Takes multiples of the pivot from every vector, and measures what is left.
struct Deflation {
  const double* pivot;
  const double* multiples;
  const double* residual;  // y's, afterwards
  double* squares;
  double* inners;
};

// A fit without one of its columns, as a rank-one change to the fit with it.
struct Vacancy {
  // The squared distance of a column from the span, and its inner product with y's residual.
  double square(int column) const {
    return squares[column] + (overlaps[column] * precision * overlaps[column]);
  }
  double inner(int column) const {
    return inners[column] + (overlaps[column] * precision * lost());
  }
  double lost() const { return overlaps[response]; }
  double rss() const { return square(response); }

  const double* overlaps;  // the coefficient of each column, and y, on the one that leaves
  double precision;        // that one's squared distance from the span of the others
  const double* squares;
  const double* inners;
  const double* outside;  // 1 for a column that may enter, else 0
  int response;
};

struct Loops {
  static Loops active();

  // Of each column of `vectors`.
  void (*inner_products)(const Matrix<double>& vectors, const double* with, double* products);
  void (*deflate)(Matrix<double>& vectors, const Deflation& step);
  void (*subtract_multiple)(double* target, double multiple, const double* source, int count);
  // The first column from `first` on that may take more than this from the RSS, or else the end.
  int (*next_replacement)(const Vacancy& vacancy, double least_gain, int first);
};

// Calls found(column, rss) for each column that would bring the RSS below `bar` by filling the
// vacancy. It returns the bar from then on.
template <class Found>
void scan_replacements(const Loops& loops, const Vacancy& vacancy, double smallest_square,
                       double bar, const Found& found) {
  const double rss = vacancy.rss();
  for (int column = loops.next_replacement(vacancy, rss - bar, 0); column < vacancy.response;
       column = loops.next_replacement(vacancy, rss - bar, column + 1)) {
    const double inner = vacancy.inner(column);
    if (vacancy.outside[column] != 0 && vacancy.square(column) > smallest_square) {
      bar = found(column, rss - (inner * inner / vacancy.square(column)));
    }
  }
}

}  // namespace pyfastsub
