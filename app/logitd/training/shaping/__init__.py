"""Learns the shape of each feature's effect: curves, pairs and bins, with the prior that they are fitted under."""
