"""The scikit-learn estimators: parameters, and the few lines that join the stages."""
