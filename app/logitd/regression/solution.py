"""What a solver returns."""

from dataclasses import dataclass
from enum import Enum

from logitd.arrays import Array
from logitd.errors import NotConvergedError
from logitd.regression.separation import Separation


class Stop(Enum):
    """Why a solver stopped."""

    CONVERGED = "it converged"
    SEPARATED = "the likelihood has no maximum"
    STUCK = "no step lowered the loss"
    OUT_OF_ITERATIONS = "it ran out of iterations"


@dataclass(frozen=True, eq=False)
class Solution:
    """The free coefficients where a solver stopped."""

    stop: Stop
    coefficients: Array
    iterations: int
    value: float
    """The smooth part of the objective."""
    hessian: Array
    """Exact if the solver converged."""
    separation: Separation | None = None

    def converged(self) -> "Solution":
        """Return this solution, or raise if it is none."""
        if self.stop is not Stop.CONVERGED:
            raise NotConvergedError(
                f"The fit did not converge: after {self.iterations} steps {self.stop.value}. "
                "Look for extreme values or nearly identical columns, or add a penalty such as l2=1."
            )
        return self
