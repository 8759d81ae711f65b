// Sums over the models that hold few of many terms. A node of the tree is a model, and its children
// add one later term each. Where one column is all that fits, the children fill the lanes.
//
// A node has, for every later column, its square and its product with y given the model, and its
// slope on each of the model's estimates. Those give the model with that column in closed form.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "averaging/totals.hpp"
#include "base/matrix.hpp"
#include "kernels/averages.hpp"
#include "simd/elementary.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

class Growth {
 public:
  Growth(const Averaging& averaging, const Subproblem& part, const Reduced& reduced,
         LeastSquares& fit, Totals& totals, Worker& worker)
      : averaging_(averaging),
        problem_(averaging.problem),
        part_(part),
        reduced_(reduced),
        totals_(totals),
        worker_(worker),
        n_free_(reduced.n_free()),
        max_size_(averaging.weighting.max_size()),
        anchor_(averaging.estimands, fit, reduced.n_fixed(), n_free_),
        residuals_(problem_.root.n_rows - reduced.n_fixed(), n_free_),
        factor_(std::min(max_size_ - reduced.n_fixed() + 1, n_free_), n_free_),
        columns_(kColumnRows, n_free_),
        position_of_(problem_.n_terms(), -1),
        n_obstacles_(reduced.n_terms()),
        nodes_(1) {
    start_from(fit);
    if (max_size_ - reduced.n_fixed() > 2 && n_free_ <= kMostRemembered) {
      gram_.reshape(n_free_, n_free_);
      has_gram_row_.resize(n_free_);
    }
    std::fill_n(columns_[kScale], columns_.stride(), kLowest);
    std::fill_n(columns_[kLogOdds], columns_.stride(), -kInfinity);
    for (int position = 0; position < reduced.n_terms(); ++position) {
      position_of_[reduced.terms[position]] = position;
    }
    for (const int term : reduced.terms) {
      const auto is_free = [&](int needed) { return position_of_[needed] >= 0; };
      obstruct(term, static_cast<int>(std::ranges::count_if(problem_.rules.needs(term), is_free)));
    }
  }

  void run() {
    Node& root = nodes_.front();
    if (part_.lead == Subproblem::kAnyLead) {
      grow(0, 0);
    } else {
      root.sums.assign(anchor_.size(), {});
      for (int position = 0; position < part_.lead; ++position) {
        branch(0, position);
      }
    }
    add_to_totals(root);
    worker_.spend(work_);
  }

 private:
  // Cross-products may lose this factor in accuracy.
  static constexpr double kLargestLoss = 1e7;
  static constexpr double kWorkPerPoll = 1e7;
  static constexpr int kMostRemembered = 2048;
  static constexpr double kLowest = -1e300;

  // What is kept per free column, in `columns_`.
  enum ColumnRow : unsigned char {
    kLeastSquare,  // below which its pivot is in doubt
    kLogOdds,      // or minus infinity unless it is a term that may enter
    kScale,        // and the next three: its Moments over the leaves that it ends
    kWeight,
    kMean,
    kVariance,
    kLeafWeight,  // and the next three: of the leaves in hand
    kLeafCoefficient,
    kLeafVariance,
    kLeafNoise,
    kColumnRows
  };
  enum NodeRow : unsigned char { kSquares, kProducts, kSlopes };

  struct Node {
    int n_estimates() const { return static_cast<int>(values.size()); }

    int size = 0;
    double rss = 0;
    double log_odds = 0;
    double inflation = 1;        // 1 plus the variance inflation factors of its free columns
    std::vector<double> values;  // of the anchor's estimates, then of its free columns
    std::vector<double> variances;
    Matrix<double> rows;
    std::vector<Moments> sums;  // of each estimate over the subtree; only the first has the weight
  };

  static int aligned(int place) { return place / kLanes * kLanes; }
  static Vec exp_or_zero(Vec value) {
    constexpr double kNegligible = -300;
    return value > kNegligible ? exp(max(value, splat(kNegligible))) : Vec{};
  }

  void start_from(LeastSquares& fit) {
    Node& root = nodes_.front();
    root.size = reduced_.n_fixed();
    root.rss = reduced_.fixed_rss;
    root.log_odds = averaging_.log_odds_of(reduced_.fixed_terms);
    root.values = anchor_.values;
    root.variances = anchor_.variances;
    root.rows.reset(kSlopes + anchor_.size(), n_free_);
    const std::span<const double> response = fit.rotated_response();
    LeastSquares::Run rotated;
    for (int place = 0; place < n_free_; ++place) {
      fit.rotate(reduced_.free[place], rotated);
      anchor_.relate(place, reduced_.free[place], rotated);
      double square = 0;
      double product = 0;
      for (int row = root.size; row < problem_.root.n_rows; ++row) {
        residuals_[row - root.size][place] = rotated[row];
        square += rotated[row] * rotated[row];
        product += root.rss > 0 ? rotated[row] * response[row] : 0;
      }
      double magnification = 1;
      for (int row = 0; row < anchor_.size(); ++row) {
        const double slope = root.rows[kSlopes + row][place] = anchor_.slopes[row][place];
        magnification += row > 0 ? slope * slope : 0;
      }
      root.rows[kSquares][place] = square;
      root.rows[kProducts][place] = product;
      // Any pivot that is then trusted passes the rank rule.
      const bool is_clear = square > 100 * kRankTolerance * magnification;
      columns_[kLeastSquare][place] = is_clear ? square / kLargestLoss : kInfinity;
    }
    work_ += n_free_ * (100 + (10.0 * problem_.root.n_rows) + (2.0 * root.size * root.size));
  }

  void obstruct(int term, int change) {
    if (const int position = position_of_[term]; position >= 0) {
      n_obstacles_[position] += change;
      const bool is_leaf = n_obstacles_[position] == 0 && reduced_.widths[position] == 1;
      columns_[kLogOdds][reduced_.starts[position]] =
          is_leaf ? averaging_.weighting.log_odds[term] : -kInfinity;
    }
  }

  // As the term enters (1) or leaves (-1).
  void apply_rules(int term, int sign) {
    for (const int rival : problem_.rules.conflicts(term)) {
      obstruct(rival, sign);
    }
    for (const int dependent : problem_.rules.dependents(term)) {
      obstruct(dependent, -sign);
    }
  }

  // Sums over the node's model and those that add terms from position `first` on.
  void grow(int depth, int first) {
    Node& node = nodes_[depth];
    node.sums.assign(node.n_estimates(), {});
    add_own_model(node);
    const int room = max_size_ - node.size;
    for (int position = first; position < reduced_.n_terms() && room > 0; ++position) {
      if (room > 1 || reduced_.widths[position] > 1) {
        branch(depth, position);
      } else if (problem_.terms[reduced_.terms[position]].is_plain) {
        break;  // as are all that follow
      }
    }
    if (room == 1 && first < reduced_.n_terms()) {
      add_leaves(node, reduced_.starts[first]);
    }
  }

  void branch(int depth, int position) {
    Node& node = nodes_[depth];
    const int width = reduced_.widths[position];
    if (n_obstacles_[position] > 0 || (node.size + width > max_size_ && !problem_.may_overlap)) {
      return;
    }
    Node& child = depth + 1 < nodes_.size() ? nodes_[depth + 1] : nodes_.emplace_back();
    child.rows.reshape(kSlopes + node.n_estimates() + std::min(width, max_size_ - node.size),
                       n_free_);
    const int start = reduced_.starts[position];
    for (int place = start; place < start + width; ++place) {
      const Node& from = place == start ? node : child;
      if (!is_trusted(from, place)) {
        hand_back(position);
        return;
      }
      if (from.size == max_size_) {
        return;
      }
      take_column(from, place, child);
    }
    const int term = reduced_.terms[position];
    child.log_odds = node.log_odds + averaging_.weighting.log_odds[term];
    path_.push_back(term);
    apply_rules(term, 1);
    grow(depth + 1, position + 1);
    apply_rules(term, -1);
    path_.pop_back();

    const Moments& weight = child.sums.front();
    totals_.terms[term].add_weight(weight);
    for (int offset = 0; offset < width; ++offset) {
      const Moments& own = child.sums[node.n_estimates() + offset];
      totals_.estimates[reduced_.free[start + offset]].add(weight.with(own.mean, own.variance));
    }
    const auto shares = node.sums.front().add_weight(weight);
    for (int row = 0; row < node.n_estimates(); ++row) {
      node.sums[row].mix(child.sums[row], shares);
    }
    if (work_ > next_poll_) {
      worker_.poll();
      next_poll_ = work_ + kWorkPerPoll;
    }
  }

  bool is_trusted(const Node& node, int place) const {
    const double square = node.rows[kSquares][place];
    const double product = node.rows[kProducts][place];
    return square > columns_[kLeastSquare][place] * node.inflation &&
           node.rss - (product * product / square) >= least_rss(node);
  }

  double least_rss(const Node& node) const {
    return reduced_.fixed_rss * node.inflation / kLargestLoss;
  }

  // The models that continue the path with this term.
  void hand_back(int position) {
    Subproblem rest = part_;
    rest.share = 0;
    rest.lead = Subproblem::kAnyLead;
    for (const int term : path_) {
      rest.choices[term] = Choice::kIn;
    }
    rest.choices[reduced_.terms[position]] = Choice::kIn;
    for (int earlier = 0; earlier <= position; ++earlier) {
      if (const int term = reduced_.terms[earlier]; rest.choices[term] == Choice::kIn) {
        problem_.rules.put_in(rest.choices, term);
      } else {
        problem_.rules.put_out(rest.choices, term);
      }
    }
    worker_.hand_back(std::move(rest));
    work_ += 1e4 + (10.0 * problem_.n_terms());
  }

  // The cross-products of a column with the later ones, given the fixed columns.
  const double* gram_row(int place, double* scratch) {
    double* products = has_gram_row_.empty() ? scratch : gram_[place];
    if (!has_gram_row_.empty() && std::exchange(has_gram_row_[place], 1) != 0) {
      return products;
    }
    const int first = aligned(place + 1);
    std::fill(products + first, products + residuals_.stride(), 0);
    for (int row = 0; row < residuals_.rows(); ++row) {
      const double* entries = residuals_[row];
      const double own = entries[place];
      for (int at = first; at < n_free_ && own != 0; at += kLanes) {
        store(products + at, load(products + at) + (own * load(entries + at)));
      }
    }
    work_ += 0.7 * residuals_.rows() * (n_free_ - first);
    return products;
  }

  // `to` may be `from`.
  void take_column(const Node& from, int place, Node& to) {
    const int n_estimates = from.n_estimates();
    const int n_taken = from.size - reduced_.n_fixed();
    const double reciprocal = 1 / from.rows[kSquares][place];
    const double coefficient = from.rows[kProducts][place] * reciprocal;
    to.rss = from.rss - (coefficient * from.rows[kProducts][place]);
    to.size = from.size + 1;
    to.values.resize(n_estimates + 1);
    to.variances.resize(n_estimates + 1);
    slopes_.resize(n_estimates);
    for (int row = 0; row < n_estimates; ++row) {
      const double slope = slopes_[row] = from.rows[kSlopes + row][place];
      to.values[row] = from.values[row] + (slope * coefficient);
      to.variances[row] = from.variances[row] + (slope * slope * reciprocal);
    }
    to.values.back() = coefficient;
    to.variances.back() = reciprocal;
    taken_.resize(n_taken);
    taken_.push_back({place, reciprocal});
    to.inflation = 1;
    for (int index = 0; index <= n_taken; ++index) {
      to.inflation +=
          to.variances[anchor_.size() + index] * nodes_.front().rows[kSquares][taken_[index].place];
    }
    work_ += 500 + (20.0 * n_estimates);
    if (to.size == max_size_ && !problem_.may_overlap) {
      return;
    }

    const double* gram = gram_row(place, factor_[n_taken]);
    multiples_.resize(n_taken);
    for (int index = 0; index < n_taken; ++index) {
      multiples_[index] = factor_[index][place] * taken_[index].reciprocal;
    }
    for (int at = aligned(place + 1); at < n_free_; at += kLanes) {
      Vec product = load(gram + at);
      for (int index = 0; index < n_taken; ++index) {
        product -= multiples_[index] * load(factor_[index] + at);
      }
      store(factor_[n_taken] + at, product);
      const Vec share = product * reciprocal;
      store(to.rows[kSquares] + at, load(from.rows[kSquares] + at) - (share * product));
      store(to.rows[kProducts] + at, load(from.rows[kProducts] + at) - (coefficient * product));
      for (int row = 0; row < n_estimates; ++row) {
        store(to.rows[kSlopes + row] + at,
              load(from.rows[kSlopes + row] + at) - (slopes_[row] * share));
      }
      store(to.rows[kSlopes + n_estimates] + at, -share);
    }
    work_ += (2.0 + n_estimates) * (n_free_ - place);
  }

  void offer(double log_weight, int last_term) {
    Terms terms = reduced_.fixed_terms;
    terms.insert(terms.end(), path_.begin(), path_.end());
    if (last_term >= 0) {
      terms.push_back(last_term);
    }
    std::ranges::sort(terms);
    totals_.leaders.offer(log_weight, std::move(terms));
  }

  void add_own_model(Node& node) {
    const Moments weight{averaging_.weighting.of_fit(node.size, node.rss) + node.log_odds, 1};
    if (weight.scale > totals_.leaders.floor()) {
      offer(weight.scale, -1);
    }
    const double noise = node.rss / (problem_.root.freedom - node.size);
    const auto shares = node.sums.front().add_weight(weight);
    for (int row = 0; row < node.n_estimates(); ++row) {
      node.sums[row].mix(weight.with(node.values[row], noise * node.variances[row]), shares);
    }
  }

  // Writes each leaf's figures, with the logarithm for its weight, and returns the largest of
  // those.
  double score_leaves(const Node& node, int first) {
    const Weighting& weighting = averaging_.weighting;
    const double log_prior = node.log_odds + weighting.of_size(node.size + 1);
    const double per_freedom = 1 / (problem_.root.freedom - node.size - 1);
    Vec lanes{};
    for (int lane = 0; lane < kLanes; ++lane) {
      lanes[lane] = lane;
    }
    Vec largest = splat(-kInfinity);
    for (int at = aligned(first); at < n_free_; at += kLanes) {
      const Vec none = splat(-kInfinity);
      const Vec log_odds = lanes >= splat(first - at) ? load(columns_[kLogOdds] + at) : none;
      const Vec square = log_odds > none ? load(node.rows[kSquares] + at) : Vec{};
      const Vec product = load(node.rows[kProducts] + at);
      const Vec least_square = load(columns_[kLeastSquare] + at) * node.inflation;
      const Vec reciprocal = square > least_square ? 1 / square : Vec{};
      const Vec coefficient = reciprocal > 0 ? product * reciprocal : Vec{};
      const Vec rss = reciprocal > 0 ? node.rss - (coefficient * product) : splat(-1);
      const Vec log_weight =
          rss >= least_rss(node)
              ? (weighting.exponent * log(max(rss, splat(kPerfectFit)))) + log_prior + log_odds
              : none;
      store(columns_[kLeafWeight] + at, log_weight);
      store(columns_[kLeafCoefficient] + at, coefficient);
      store(columns_[kLeafNoise] + at, rss * per_freedom);
      store(columns_[kLeafVariance] + at, rss * per_freedom * reciprocal);
      largest = max(largest, log_weight);

      const unsigned in_doubt = lanes_below(none, log_odds) & ~lanes_below(none, log_weight);
      const unsigned leading = lanes_below(splat(totals_.leaders.floor()), log_weight);
      for (unsigned rare = in_doubt | leading; rare != 0; rare &= rare - 1) [[unlikely]] {
        const int place = at + std::countr_zero(rare);
        const int term = problem_.term_of[reduced_.free[place]];
        if (const double value = columns_[kLeafWeight][place]; value > -kInfinity) {
          offer(value, term);
        } else {
          hand_back(position_of_[term]);
        }
      }
    }
    double top = -kInfinity;
    for (int lane = 0; lane < kLanes; ++lane) {
      top = std::max<double>(top, largest[lane]);
    }
    return top;
  }

  // Moments::add, for the columns from `at` on and the leaves that they end.
  void add_to_columns(int at, Vec log_weight) {
    Vec scale = load(columns_[kScale] + at);
    Vec weight = load(columns_[kWeight] + at);
    if (lanes_below(scale, log_weight) != 0) {
      weight *= exp_or_zero(min(scale - log_weight, Vec{}));
      scale = max(scale, log_weight);
      store(columns_[kScale] + at, scale);
    }
    const Vec more = exp_or_zero(log_weight - scale);
    const Vec reciprocal = 1 / max(weight + more, splat(0.5));
    const Vec kept = weight * reciprocal;
    const Vec added = more * reciprocal;
    const Vec mean = load(columns_[kMean] + at);
    const Vec coefficient = load(columns_[kLeafCoefficient] + at);
    const Vec step = coefficient - mean;
    store(columns_[kWeight] + at, weight + more);
    store(columns_[kMean] + at, added > kept ? coefficient - (kept * step) : mean + (added * step));
    store(columns_[kVariance] + at,
          (kept * load(columns_[kVariance] + at)) +
              (added * (load(columns_[kLeafVariance] + at) + (kept * step * step))));
  }

  void add_leaves(Node& node, int first) {
    const double scale = score_leaves(node, first);
    work_ += 300 + ((14.0 + node.n_estimates()) * (n_free_ - first));
    if (scale == -kInfinity) {
      return;
    }
    Vec weights{};
    Vec noises{};
    for (int at = aligned(first); at < n_free_; at += kLanes) {
      const Vec log_weight = load(columns_[kLeafWeight] + at);
      add_to_columns(at, log_weight);
      const Vec weight = exp_or_zero(log_weight - scale);
      store(columns_[kLeafWeight] + at, weight);
      weights += weight;
      noises += weight * load(columns_[kLeafNoise] + at);
    }
    const Moments leaves{scale, sum(weights)};
    const double noise = sum(noises) / leaves.weight;
    const auto shares = node.sums.front().add_weight(leaves);
    for (int row = 0; row < node.n_estimates(); ++row) {
      const double* slopes = node.rows[kSlopes + row];
      Vec changes{};
      for (int at = aligned(first); at < n_free_; at += kLanes) {
        changes += load(columns_[kLeafWeight] + at) * load(slopes + at) *
                   load(columns_[kLeafCoefficient] + at);
      }
      const double change = sum(changes) / leaves.weight;
      Vec squares{};
      for (int at = aligned(first); at < n_free_; at += kLanes) {
        const Vec slope = load(slopes + at);
        const Vec step = (slope * load(columns_[kLeafCoefficient] + at)) - change;
        squares += load(columns_[kLeafWeight] + at) *
                   ((step * step) + (slope * slope * load(columns_[kLeafVariance] + at)));
      }
      const double variance = (noise * node.variances[row]) + (sum(squares) / leaves.weight);
      node.sums[row].mix(leaves.with(node.values[row] + change, variance), shares);
    }
  }

  void add_to_totals(const Node& root) {
    const Moments& weight = root.sums.front();
    totals_.all.add_weight(weight);
    for (const int term : reduced_.fixed_terms) {
      totals_.terms[term].add_weight(weight);
    }
    for (int row = 0; row < anchor_.size(); ++row) {
      const Moments& own = root.sums[row];
      totals_.estimates[anchor_.estimates[row]].add(weight.with(own.mean, own.variance));
    }
    for (int place = 0; place < n_free_; ++place) {
      const Moments leaves{columns_[kScale][place], columns_[kWeight][place],
                           columns_[kMean][place], columns_[kVariance][place]};
      if (leaves.weight > 0) {
        totals_.terms[problem_.term_of[reduced_.free[place]]].add_weight(leaves);
        totals_.estimates[reduced_.free[place]].add(leaves);
      }
    }
  }

  struct Pivot {
    int place;
    double reciprocal;
  };

  const Averaging& averaging_;
  const Problem& problem_;
  const Subproblem& part_;
  const Reduced& reduced_;
  Totals& totals_;
  Worker& worker_;
  int n_free_;
  int max_size_;
  Anchor anchor_;
  Matrix<double> residuals_;  // of the free columns, given the fixed ones
  Matrix<double> gram_;       // their cross-products, if those are needed more than once
  std::vector<char> has_gram_row_;
  Matrix<double> factor_;  // for each column taken, its cross-products given the earlier ones
  Matrix<double> columns_;
  std::vector<int> position_of_;  // of each term among the free ones, or -1
  std::vector<int> n_obstacles_;  // per position: needs that the path lacks, and rivals on it
  std::deque<Node> nodes_;        // on the path
  Terms path_;
  std::vector<Pivot> taken_;
  std::vector<double> slopes_;  // scratch, like the next
  std::vector<double> multiples_;
  double work_ = 0;
  double next_poll_ = 0;
};

PYFASTSUB_END_KERNELS
