"""A schema, θ and two classes: scores rows, and is stored as plain data."""
