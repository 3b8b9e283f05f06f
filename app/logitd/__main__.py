"""`python -m logitd` is the command `logitd`."""

from logitd.cli import main

main()
