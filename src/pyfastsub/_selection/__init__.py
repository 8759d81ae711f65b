"""The path of candidate models, the criteria, cross-validation and the choice."""
