"""Functions that refit an estimator or walk all the subsets."""
