"""The servers that logitd is measured against. Each runs in a process of its own."""
