"""How good scores are: metrics, curves, threshold policies and drift."""
