// Coordinate descent on the perspective relaxation, which only proposes residuals to RidgeBound.
#pragma once

#include <vector>

#include "base/aligned.hpp"
#include "base/matrix.hpp"
#include "sparse_ridge/node.hpp"
#include "sparse_ridge/problem.hpp"

namespace pyfastsub {

// Each free term takes a share z in [0, 1] of its slots and pays penalty * |b|^2 / z. At their best
// the shares are min(1, magnitude / level), where a term's magnitude is the root mean square of its
// coefficients, and the level fills the slots. A group has a lower level if it needs one to fill
// its own slot.
class RidgeDescent {
 public:
  explicit RidgeDescent(const RidgeProblem& problem);

  // From the node's warm start. It must not change while in use here.
  void begin(const RidgeNode& node);
  void leave_warm_start(RidgeNode& node) const;

  // The free terms that the descent moves.
  const Terms& working() const { return working_; }
  bool is_working(int term) const { return pool_of_[term] >= 0; }
  void admit(int term);
  void dismiss_zeros();

  // Returns the relaxation's loss, which no bound can pass.
  double descend(int n_sweeps);
  double loss() const { return loss_; }

  const float* residual() const { return residual_.data(); }
  double magnitude(int term) const;
  double share(int term) const;
  // The score above which a term at zero would move.
  double price(int term, int group) const;

  double work = 0;

 private:
  // Terms with one level. Those whose share is 1 are left out of its mass and its slots.
  struct Pool {
    double level() const { return mass / slots; }

    double mass = 0;
    double slots = 1;
  };

  double assign_shares();
  double find_level();
  void sweep();
  void update_fixed(int column);
  void update_free(int term);
  void move(int column, double value);
  void remember(int step);
  void extrapolate(int n_steps);
  void set_values(const double* values);

  const RidgeProblem& problem_;
  const RidgeNode* node_ = nullptr;
  Terms working_;
  Columns columns_;  // of the fixed and the working terms
  std::vector<double> values_;
  AlignedVector<float> residual_;
  double loss_ = 0;

  // Per term: 0, or one more than its group, and -1 for those that are not working.
  std::vector<int> pool_of_;
  std::vector<char> is_whole_;  // per term: its share is 1
  std::vector<Pool> pools_;
  std::vector<int> pool_in_use_;  // for each: itself, or 0 if its group has slots to spare

  std::vector<double> step_;
  Matrix<double> past_values_;
  Matrix<float> past_residuals_;
};

}  // namespace pyfastsub
