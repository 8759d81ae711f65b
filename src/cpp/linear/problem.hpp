// A regression whose terms are to be selected.
//
// A model is the span of its terms, and its size is their rank. A set of terms in which one could
// leave at no loss to the span is not a model: the smaller set is.
#pragma once

#include <optional>
#include <vector>

#include "base/heartbeat.hpp"
#include "linear/basis.hpp"
#include "linear/root.hpp"
#include "tree/rules.hpp"
#include "tree/subproblem.hpp"

namespace pyfastsub {

struct Term {
  int width() const { return static_cast<int>(columns.size()); }

  Columns given;
  // Those of them that add to the earlier ones, the included terms and the terms that it needs.
  Columns columns;
  // One column, and neither needing nor needed. No model holds such a column aliased.
  bool is_plain = false;
  // So wide that it is decided before the kernels see the rest, as a factor of fixed effects is.
  bool is_bulky = false;
};

struct Problem {
  Problem(Root root, std::vector<Columns> term_columns, Rules rules, Heartbeat& heartbeat);

  int n_terms() const { return static_cast<int>(terms.size()); }
  // Whether every set of the terms' columns is independent.
  bool is_full_rank() const { return basis.is_complete(); }

  // Whether models can share a span, but only by exchanging plain terms of known dependencies.
  bool has_plain_twins() const { return !is_full_rank() && !may_overlap && !basis.is_wide; }

  // Whether the term may take the place of any other such, as far as the rules go.
  bool is_exchangeable(int term) const {
    return terms[term].is_plain && rules.conflicts(term).empty();
  }

  // The columns of these terms, in `order`.
  Columns columns_of(Terms chosen) const;
  // All of the search, up to this size.
  Subproblem whole(int max_size) const;

  // Where trimming took a column out in favour of a later one, the problem with it put back. Fits
  // of its columns in the given order then leave out the same ones as R's lm.
  std::optional<Problem> with_earlier_columns(Heartbeat& heartbeat) const;

  Root root;
  Rules rules;
  std::vector<Term> terms;
  std::vector<int> term_of;  // per column, or -1
  // The order in which terms are fitted and walked: included ones first, needed before needing,
  // wide before narrow, and plain ones last.
  Terms order;
  std::vector<int> place;  // of each term in that order

  Basis given_basis;  // of the terms' given columns
  Basis basis;
  // Whether a model's size can fall short of the sum of its terms' widths, or a term be empty.
  bool may_overlap = false;

 private:
  Columns all_columns() const;
  bool trim_terms(Heartbeat& heartbeat);
  void arrange_terms();
};

}  // namespace pyfastsub
