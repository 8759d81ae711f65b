#include "averaging/sampler.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <span>
#include <unordered_set>

namespace pyfastsub {
namespace {

double logistic(double value) { return 1 / (1 + std::exp(-value)); }

// The current model, and flips of its terms that keep to the rules.
class Chain {
 public:
  Chain(const Landscape& landscape, std::uint64_t seed, Leaders& leaders, Heartbeat& heartbeat)
      : landscape_(landscape),
        rules_(landscape.rules),
        leaders_(leaders),
        heartbeat_(heartbeat),
        random_(seed),
        choices_(rules_.n_terms(), Choice::kOut) {
    for (int term = 0; term < rules_.n_terms(); ++term) {
      keys_.push_back(random_());
      if (!rules_.is_included(term)) {
        optional_.push_back(term);
      }
    }
  }

  const Terms& optional() const { return optional_; }
  const Terms& terms() const { return inside_; }  // sorted
  bool holds(int term) const { return choices_[term] == Choice::kIn; }
  double log_weight() const { return current_.log_weight; }
  double work() const { return work_ + landscape_.position.work(); }

  // The standard distributions differ between libraries.
  double uniform() { return static_cast<double>(random_() >> 11) * kRoundoff; }
  template <class T>
  const T& any_of(const std::vector<T>& items) {
    return items[random_() % items.size()];
  }

  // What flipping these distinct terms would add to the log weight.
  double gain(std::span<const int> flipped) {
    keep_in_touch();
    move_.leaving.clear();
    move_.entering.clear();
    attempted_ = current_;
    for (const int term : flipped) {
      (holds(term) ? move_.leaving : move_.entering).push_back(term);
      attempted_.log_prior += holds(term) ? -landscape_.log_odds[term] : landscape_.log_odds[term];
      attempted_.key ^= keys_[term];
    }
    set_choices(Choice::kOut, Choice::kIn);
    attempted_.log_weight =
        keeps_to_rules() ? landscape_.position.attempt(move_, choices_) + attempted_.log_prior
                         : -kInfinity;
    if (attempted_.log_weight > leaders_.floor() && offered_.insert(attempted_.key).second) {
      leaders_.offer(attempted_.log_weight, terms_in(choices_));
    }
    set_choices(Choice::kIn, Choice::kOut);
    return attempted_.log_weight > -kInfinity ? attempted_.log_weight - current_.log_weight
                                              : -kInfinity;
  }
  double gain(int term) { return gain(std::array{term}); }

  // Makes the flips that gain() was last asked about.
  void accept() {
    landscape_.position.accept();
    set_choices(Choice::kOut, Choice::kIn);
    std::erase_if(inside_, [&](int term) { return !holds(term); });
    for (const int term : move_.entering) {
      inside_.insert(std::ranges::lower_bound(inside_, term), term);
    }
    current_ = attempted_;
  }

  // A Metropolis step, for flips that were as likely to be proposed in reverse.
  void propose(std::span<const int> flipped) {
    if (uniform() < std::exp(gain(flipped))) {
      accept();
    }
  }

  void go_to(const Terms& sorted) {
    Terms flipped;
    std::ranges::set_symmetric_difference(inside_, sorted, std::back_inserter(flipped));
    if (gain(flipped) > -kInfinity) {
      accept();
    }
  }

  // The term, with those that it needs and the model lacks.
  Terms with_needs(int term) const {
    Terms family{term};
    std::ranges::copy_if(rules_.needs(term), std::back_inserter(family),
                         [&](int needed) { return !holds(needed); });
    return family;
  }

 private:
  struct Figures {
    double log_weight = -kInfinity;
    double log_prior = 0;
    std::uint64_t key = 0;  // a hash of the terms
  };

  void keep_in_touch() {
    constexpr double kWorkPerAttempt = 200;
    constexpr double kWorkPerBeat = 1e6;
    work_ += kWorkPerAttempt;
    if (work() > next_beat_) {
      heartbeat_.beat();
      next_beat_ = work() + kWorkPerBeat;
    }
  }

  void set_choices(Choice of_leaving, Choice of_entering) {
    for (const int term : move_.leaving) {
      choices_[term] = of_leaving;
    }
    for (const int term : move_.entering) {
      choices_[term] = of_entering;
    }
  }

  bool keeps_to_rules() const {
    const auto is_in = [&](int term) { return holds(term); };
    const auto may_be_out = [&](int term) {
      return !rules_.is_included(term) && std::ranges::none_of(rules_.dependents(term), is_in);
    };
    const auto may_be_in = [&](int term) {
      return std::ranges::all_of(rules_.needs(term), is_in) &&
             std::ranges::none_of(rules_.conflicts(term), is_in);
    };
    return std::ranges::all_of(move_.leaving, may_be_out) &&
           std::ranges::all_of(move_.entering, may_be_in);
  }

  const Landscape& landscape_;
  const Rules& rules_;
  Leaders& leaders_;
  Heartbeat& heartbeat_;
  std::mt19937_64 random_;
  Terms optional_;
  std::vector<std::uint64_t> keys_;
  std::unordered_set<std::uint64_t> offered_;

  Choices choices_;
  Terms inside_;
  Flips move_;
  Figures current_;
  Figures attempted_;
  double work_ = 0;
  double next_beat_ = 0;
};

// Proposes several flips at once. The chance of each set is the same from either of its ends.
void leap(Chain& chain, const Rules& rules, const Shortcuts& shortcuts) {
  const Terms& optional = chain.optional();
  for (std::size_t turn = 0; turn < std::min(shortcuts.swaps.size(), optional.size()); turn += 2) {
    chain.propose(chain.any_of(shortcuts.swaps));
  }
  for (std::size_t n_flips = 0; n_flips <= optional.size() / 3 && !shortcuts.jumps.empty();) {
    const Terms& jump = chain.any_of(shortcuts.jumps);
    chain.propose(jump);
    n_flips += jump.size();
  }
  Terms flipped;
  for (std::size_t turn = 0; turn < optional.size(); turn += 8) {
    const int term = chain.any_of(optional);
    const Terms& rivals = rules.conflicts(term);
    if (const int other = chain.any_of(rivals.empty() ? optional : rivals); other != term) {
      chain.propose(std::array{term, other});
    }
    // This proposal is reversed by that for another term, so it must draw its own.
    if (const int entering = chain.any_of(optional);
        !chain.holds(entering) && !chain.terms().empty()) {
      chain.propose(std::array{entering, chain.any_of(chain.terms())});
    }
    flipped.assign(1, term);
    std::ranges::copy_if(rules.needs(term), std::back_inserter(flipped),
                         [&](int /*needed*/) { return chain.uniform() < 0.5; });
    if (flipped.size() > 1) {
      chain.propose(flipped);
    }
  }
}

// The logarithm of the probability that a sweep from here ends at the landmark. Its mean over the
// chain is the landmark's share of all the weight (Ritter and Tanner's identity).
double log_chance_of_reaching(Chain& chain, const Terms& landmark) {
  const Terms origin = chain.terms();
  double log_chance = 0;
  for (const int term : chain.optional()) {
    const bool must_flip = chain.holds(term) != std::ranges::binary_search(landmark, term);
    const double gain = chain.gain(term);
    log_chance += std::log(logistic(must_flip ? gain : -gain));
    if (log_chance == -kInfinity) {
      break;
    }
    if (must_flip) {
      chain.accept();
    }
  }
  chain.go_to(origin);
  return log_chance;
}

class Surveyor {
 public:
  Surveyor(Chain& chain, double work) : chain_(chain), work_(work) {}

  bool can_go_on(double share = 1) const { return chain_.work() < share * work_; }

  // Terms that help only together are found from above, by starting with them all.
  void scatter(double density) {
    Terms order = chain_.optional();
    for (std::size_t place = 0; place < order.size() && can_go_on(0.25); ++place) {
      const auto offset = static_cast<std::size_t>(chain_.uniform() * (order.size() - place));
      std::swap(order[place], order[place + offset]);
      if (!chain_.holds(order[place]) && chain_.uniform() < density &&
          chain_.gain(chain_.with_needs(order[place])) > -kInfinity) {
        chain_.accept();
      }
    }
  }

  // A Gibbs sweep over weights that are raised to this power.
  void shake(double power) {
    for (const int term : chain_.optional()) {
      if (chain_.uniform() < logistic(power * chain_.gain(term))) {
        chain_.accept();
      }
    }
  }

  void climb() {
    bool has_risen = false;
    do {
      has_risen = false;
      for (const int term : chain_.optional()) {
        if (chain_.gain(chain_.holds(term) ? Terms{term} : chain_.with_needs(term)) > kRise) {
          chain_.accept();
          has_risen = true;
        }
      }
    } while (has_risen && can_go_on());
  }

  // Lists the swaps that lose little, and much less than either flip alone. Makes those that gain.
  void find_swaps(std::vector<Terms>& swaps) {
    constexpr double kLargestLoss = 10;
    constexpr double kLeastSaving = 2;
    for (const int leaving : Terms(chain_.terms())) {
      const double without = chain_.gain(leaving);
      for (const int entering : can_go_on() ? chain_.optional() : Terms()) {
        if (chain_.holds(entering) || !chain_.holds(leaving)) {
          continue;
        }
        const Terms pair{std::min(leaving, entering), std::max(leaving, entering)};
        const double gain = chain_.gain(pair);
        if (gain > std::max(without + kLeastSaving, -kLargestLoss)) {
          if (gain > kRise) {
            chain_.accept();
          } else if (gain < chain_.gain(entering) + 1) {
            continue;
          }
          swaps.push_back(pair);
        }
      }
    }
  }

 private:
  static constexpr double kRise = 1e-6;

  Chain& chain_;
  double work_;
};

}  // namespace

Survey survey(const Landscape& landscape, double density, std::uint64_t seed, double work,
              Heartbeat& heartbeat) {
  constexpr int kRestarts = 4;
  Leaders none(0, kInfinity);
  Chain chain(landscape, seed, none, heartbeat);
  Surveyor surveyor(chain, work);
  Survey found;
  const auto reach_peak = [&] {
    surveyor.climb();
    found.peaks.emplace_back(chain.log_weight(), chain.terms());
  };
  chain.go_to(terms_in(landscape.rules.start()));
  for (int restart = 0; restart == 0 || (restart < kRestarts && surveyor.can_go_on(0.5));
       ++restart) {
    surveyor.scatter(density);
    reach_peak();
    for (const double power : {0.6, 0.8, 1.0, 1.0}) {
      if (surveyor.can_go_on(0.5)) {
        surveyor.shake(power);
      }
    }
    reach_peak();
    surveyor.find_swaps(found.swaps);
    reach_peak();
  }
  found.work = chain.work();
  return found;
}

Stretch sample(const Landscape& landscape, const Shortcuts& shortcuts, const Terms& start,
               const Terms& landmark, int n_sweeps, std::uint64_t seed, const Totals& blank,
               Heartbeat& heartbeat) {
  constexpr int kSweepsPerExtras = 16;
  const std::vector<double> zeros(landscape.rules.n_terms());
  Stretch stretch{{}, zeros, zeros, blank, blank, {}};
  Chain chain(landscape, seed, stretch.visited.leaders, heartbeat);
  chain.go_to(start);
  // Flipping a term costs the square of its width, so the widest sit out most sweeps.
  std::vector<int> periods(zeros.size());
  for (const int term : chain.optional()) {
    const int width = landscape.position.width(term);
    periods[term] = 1 + std::min(width * width / 256, 63);
  }
  const int n_extras = (n_sweeps + kSweepsPerExtras - 1) / kSweepsPerExtras;
  for (int sweep = 0; sweep < n_sweeps; ++sweep) {
    const bool has_extras = sweep % kSweepsPerExtras == 0;
    for (const int term : chain.optional()) {
      if (periods[term] > 1 && sweep % periods[term] != 0) {
        continue;
      }
      const double gain = chain.gain(term);
      const double chance = logistic(gain);
      stretch.inclusion[term] += chain.holds(term) ? 1 - chance : chance;
      stretch.n_looks[term] += 1;
      if (has_extras && !chain.holds(term) && gain > -kInfinity) {
        landscape.position.record_entering({gain, 1}, stretch.nearby.estimates);
      }
      if (chain.uniform() < chance) {
        chain.accept();
      }
    }
    leap(chain, landscape.rules, shortcuts);
    stretch.visited.all.add({0, 1});
    landscape.position.record(stretch.visited.estimates);
    if (has_extras) {
      stretch.landmark.add({log_chance_of_reaching(chain, landmark), 1.0 / n_extras});
    }
  }
  for (int term = 0; term < zeros.size(); ++term) {
    double& inclusion = stretch.inclusion[term];
    inclusion = landscape.rules.is_included(term) ? 1 : inclusion / stretch.n_looks[term];
  }
  stretch.last = chain.terms();
  stretch.work = chain.work();
  return stretch;
}

}  // namespace pyfastsub
