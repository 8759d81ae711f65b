"""Random tables whose terms overlap, and a brute force over terms that takes ranks from an SVD."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.special import softmax


def overlapping_table(rng, n):
    """Nested, crossed and overlapping factors, with numbers and dummies that lie in their span."""
    town = rng.integers(0, 6, n)
    has, season = rng.random(n) < 0.75, rng.integers(0, 3, n)
    crossed = rng.integers(0, 3, n)
    crossed[(season == 0) & (crossed == 2)] = 1  # an empty cell
    numbers = rng.standard_normal((n, 3)).round(2) * 4
    table = {
        "town": town,
        "region": town // 3,
        "finish": np.where(has, rng.integers(1, 3, n), 0),
        "quality": np.where(has, rng.integers(1, 4, n), 0),
        "season": season,
        "crossed": crossed,
    }
    table = {name: rng.permutation(list("abcdef"))[codes] for name, codes in table.items()}
    table |= {
        "altitude": rng.integers(0, 9, 6)[town] * 1.0,
        "garage": has * 1.0,
        "winter": (season == 0) * 1.0,
        "u": numbers[:, 0].round(),
        "v": numbers[:, 1].round(),
        "total": numbers[:, 0].round() + numbers[:, 1].round(),
        "w": numbers[:, 2],
        "same": np.full(n, 2.0),
    }
    return pd.DataFrame(table)


def span_of(table, term):
    """The product of the term's numbers with the indicators of all its factors' levels."""
    block = np.ones((len(table), 1))
    for name in term.split(":"):
        columns = pd.get_dummies(table[[name]]).to_numpy(float)
        block = (block[:, :, None] * columns[:, None, :]).reshape(len(table), -1)
    return block


@dataclass
class Case:
    table: pd.DataFrame
    y: np.ndarray
    terms: list
    include: list
    hierarchy: bool
    intercept: bool
    weights: np.ndarray
    requires: dict = field(default_factory=dict)
    conflicts: list = field(default_factory=list)

    @classmethod
    def draw(cls, seed, n_terms=8, n=None):
        rng = np.random.default_rng(seed)
        n = n or int(rng.choice([14, 40, 90]))
        table = overlapping_table(rng, n)
        n_products = int(rng.integers(0, 4))
        mains = rng.permutation(table.columns)[: n_terms - n_products].tolist()
        pool = [*mains[:4], "season", "crossed"]
        pairs = sorted({tuple(sorted(rng.choice(pool, 2).tolist())) for _ in range(n_products)})
        terms = mains + [f"{a}:{b}" for a, b in pairs if a != b]
        y = rng.standard_normal(n)
        for term in rng.permutation(terms)[:3]:
            block = span_of(table, term)
            y += block @ rng.standard_normal(block.shape[1]) * rng.uniform(0, 2) / block.max()
        include = rng.permutation(terms)[: rng.choice([0, 0, 1, 2])].tolist()
        weights = rng.uniform(0.5, 2, n) if rng.random() < 0.3 else np.ones(n)
        case = cls(table, y, terms, include, rng.random() < 0.7, rng.random() < 0.8, weights)
        if case.fit(case.forced)[0] > n - 6:
            case.include = []
            del case.forced
        return case

    def with_rules(self, seed):
        """Under random rules, some of them mutual, that leave each term a way in."""
        rng = np.random.default_rng(seed)

        def some(count):
            return rng.permutation(self.terms)[:count].tolist()

        while True:
            pairs = [some(2) for _ in range(rng.integers(0, 3))]
            pairs += [pair[::-1] for pair in pairs if rng.random() < 0.3]
            conflicts = [some(rng.integers(2, 4)) for _ in range(rng.integers(0, 4))]
            case = replace(self, requires={a: [b] for a, b in pairs}, conflicts=conflicts)
            sets = [case.forced, *({term} | case.needs(term) for term in self.terms)]
            if not any(map(case.clashes, sets)) and case.fit(case.forced)[0] <= len(self.y) - 6:
                return case

    @property
    def options(self):
        rules = {"requires": self.requires, "conflicts": self.conflicts}
        return {
            **{name: rule for name, rule in rules.items() if rule},
            "formula": " + ".join(self.terms),
            "include": self.include,
            "hierarchy": bool(self.hierarchy),
            "fit_intercept": bool(self.intercept),
        }

    @property
    def data(self):
        return self.table, self.y, self.weights

    def needs(self, term):
        found = {term}
        for _ in self.terms:
            parts = {part for t in found for part in t.split(":") if self.hierarchy}
            found |= parts.intersection(self.terms).union(
                *(self.requires.get(t, []) for t in found)
            )
        return found - {term}

    def clashes(self, chosen):
        return any(len(chosen.intersection(group)) > 1 for group in self.conflicts)

    @cached_property
    def forced(self):
        return frozenset(self.include).union(*map(self.needs, self.include))

    @cached_property
    def _blocks(self):
        return {term: span_of(self.table, term) for term in self.terms}

    def fit(self, terms):
        """The rank beside the intercept, the RSS and the fitted values."""
        root = np.sqrt(self.weights)
        ones = np.full((len(self.y), 1), float(self.intercept))
        design = np.hstack([ones, *(self._blocks[term] for term in terms)]) * root[:, None]
        vectors, values, _ = np.linalg.svd(design, full_matrices=False)
        basis = vectors[:, values > 1e-9 * max(values[0], 1)]
        fitted = basis @ (basis.T @ (self.y * root)) / root
        return basis.shape[1] - self.intercept, self.weights @ (self.y - fitted) ** 2, fitted

    @cached_property
    def allowed(self):
        """The fit of every set of terms that keeps to the rules."""
        sizes, needs = range(len(self.terms) + 1), {term: self.needs(term) for term in self.terms}
        sets = [frozenset(chosen) for k in sizes for chosen in combinations(self.terms, k)]
        return {
            chosen: self.fit(chosen)
            for chosen in sets
            if self.forced <= chosen
            and all(needs[term] <= chosen for term in chosen)
            and not self.clashes(chosen)
        }

    @cached_property
    def models(self):
        """Those from which no term could leave at no loss."""
        fits = self.allowed
        inseparable = [{t, *(u for u in self.needs(t) if t in self.needs(u))} for t in self.terms]
        return {
            chosen: fit
            for chosen, fit in fits.items()
            if all(
                fits.get(chosen - terms, [-1])[0] < fit[0]
                for terms in inseparable
                if terms <= chosen
            )
        }

    def criterion(self, per_column, size, rss):
        n = len(self.y)
        return n * np.log(rss) + per_column * size if size < n - self.intercept else np.inf


def assert_rows_are_models(model, case):
    rows = list(map(frozenset, model.path_.terms))
    assert len(set(rows)) == len(rows)
    sizes, rss, fitted = zip(*(case.models[row] for row in rows), strict=True)
    assert list(model.path_["size"]) == list(sizes)
    assert_allclose(model.path_.rss, rss, rtol=1e-8, atol=1e-16)
    for row, (size, rank) in enumerate(zip(sizes, model.path_["rank"], strict=True)):
        assert_allclose(model.at(size=size, rank=rank).predict(case.table), fitted[row], atol=1e-7)


def assert_best_of_each_size(model, case, n_best, max_size=np.inf):
    by_size = pd.DataFrame([fit[:2] for fit in case.models.values()], columns=["size", "rss"])
    best = by_size[by_size["size"] <= max_size].sort_values(["size", "rss"]).groupby("size")
    assert_allclose(model.path_[["size", "rss"]], best.head(n_best), rtol=1e-8, atol=1e-16)
    assert model.path_.optimal.all()


def assert_average_by_aic(model, case):
    sizes, rss, fitted = map(np.array, zip(*case.models.values(), strict=True))
    weights = softmax([-case.criterion(2, *fit) / 2 for fit in zip(sizes, rss, strict=True)])
    holds = [[term in chosen for term in model.inclusion_.index] for chosen in case.models]
    assert_allclose(model.inclusion_, weights @ holds, atol=1e-8)
    assert_allclose(model.predict(case.table), weights @ fitted, atol=1e-7)
    assert_allclose(model.top_models_.weight, np.sort(weights)[::-1][:10], rtol=1e-7)
