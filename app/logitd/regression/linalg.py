"""Linear algebra on symmetric matrices whose rows may differ in scale by many orders of magnitude."""

import numpy as np

from logitd.arrays import Array, Indices

# A term is aliased when the earlier ones explain all but this share of its variance. Sums of squares carry
# rounding errors of about 1e-14, so the line cannot be drawn much finer.
_ALIASED_SHARE = 1e-11
_ROUNDING_SHARE = 1e-13
_PANEL = 64


def _unit_diagonal(matrix: Array, damping: float = 0.0) -> tuple[Array, Array]:
    diagonal = matrix.diagonal()
    if not diagonal.min(initial=1.0) > 1e-300:
        raise np.linalg.LinAlgError("the matrix is singular")
    scale = 1 / np.sqrt(diagonal)
    scaled = matrix * scale * scale[:, None]
    if damping:
        np.fill_diagonal(scaled, 1 + damping)
    return scaled, scale


def solve(matrix: Array, vector: Array, damping: float = 0.0) -> Array:
    """Solve a positive definite system, with its diagonal raised by the share `damping`."""
    scaled, scale = _unit_diagonal(matrix, damping)
    return np.linalg.solve(scaled, vector * scale) * scale


def invert(matrix: Array, damping: float = 0.0) -> Array:
    """Invert a positive definite matrix, with its diagonal raised by the share `damping`."""
    scaled, scale = _unit_diagonal(matrix, damping)
    inverse: Array = np.linalg.inv(scaled) * scale * scale[:, None]
    return inverse


def is_singular(matrix: Array) -> bool:
    """Whether some direction of a positive semi-definite matrix holds nothing but rounding error."""
    try:
        return not np.linalg.cholesky(_unit_diagonal(matrix)[0]).diagonal().min() ** 2 > _ROUNDING_SHARE
    except np.linalg.LinAlgError:
        return True


def whitening(covariance: Array, damping: float = 1e-10) -> Array:
    """Return T such that Tᵀ C T is the identity: in its coordinates, the columns are uncorrelated and of unit size."""
    scaled, scale = _unit_diagonal(covariance, damping)
    transform: Array = np.linalg.inv(np.linalg.cholesky(scaled)).T * scale[:, None]
    return transform


def independent(covariance: Array, order: Indices) -> Indices:
    """Keep, in order, the positions whose columns are not linear combinations of earlier ones."""
    residual, _ = _unit_diagonal(covariance[np.ix_(order, order)])
    try:
        if np.linalg.cholesky(residual).diagonal().min(initial=1.0) ** 2 > _ALIASED_SHARE:
            return order
    except np.linalg.LinAlgError:
        pass
    # A Cholesky factorisation that skips dependent columns, in panels so that BLAS does most of it.
    kept = np.zeros(len(order), dtype=bool)
    for start in range(0, len(order), _PANEL):
        panel = np.zeros((len(order) - start, min(_PANEL, len(order) - start)))
        for index in range(panel.shape[1]):
            column = residual[start:, start + index] - panel[:, :index] @ panel[index, :index]
            if column[index] > _ALIASED_SHARE:
                kept[start + index] = True
                panel[:, index] = column / np.sqrt(column[index])
        residual[start:, start:] -= panel @ panel.T
    return order[kept]
