"""The tests of logitd. This is a package so that no installed one named `tests` can shadow it."""
