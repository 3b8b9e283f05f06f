"""A table and options become a model and its report."""
