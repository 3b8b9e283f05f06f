"""The mathematics, in NumPy alone: likelihood, penalties, solvers and inference."""
