"""Let an example's vote travel along the graph of nearest neighbours (Zhou et al., 2004).

The result is still a vote of the examples. Each one's weight at a photo is how much of it arrives
there, so it reaches the far end of its own cluster and hardly enters the next.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbir.learn.kernels import Floats
from cbir.learn.lvq import Points
from cbir.learn.validation import Indices
from cbir.learn.vote import Classes

Reach = NDArray[np.float32]
"""How much of each example, by column, arrives at each node."""

_NEIGHBOURS = 15  # more join up large classes, and drown those with fewer photos than this
_SHARPNESS = 4  # the power of the share of common neighbours; it all but cuts links between classes
_ALPHA = 0.98  # how much is passed on at each step; less does not cross a large class
_STEPS = 30  # with momentum, these leave an error of 0.2%
_FLOOR = 1e-7  # where nothing arrives, plain distance decides
_SURROUNDINGS = 5  # neighbours whose distance says how sparse a place is
_GAUGED = 2000  # nodes, which give a share to within 1%
_SAME = 1e-12  # a squared distance, as a share of the mean, that is only rounding
_AT_ONCE = 512  # points that are compared with all the nodes


class Blend(NamedTuple):
    """A weight is what arrives, to some power, times a Gaussian of the plain distance."""

    power: float
    variance: float
    """As a share of the mean squared distance between photos."""
    popularity: float
    """The power of a label's share of the library by which its examples' weights grow."""


IN_MODELS = Blend(1, 0.2, 0.7)
# Colour and texture also link unrelated photos, so their graph gets less of a say.
IN_PLAIN_FEATURES = Blend(0.5, 0.13, 0)


def squared_distances(a: Points, b: Floats) -> Floats:
    """In float64, whose rounding is far below that of the points themselves."""
    squares: Floats = a.astype(float) @ b.T
    squares *= -2
    squares += np.einsum("ij,ij->i", b, b)
    squares += np.einsum("ij,ij->i", a, a, dtype=float)[:, None]
    return np.maximum(squares, 0, out=squares)


class NeighbourGraph:
    """It knows nothing of labels, so one graph serves while they change."""

    def __init__(self, points: Points, blend: Blend) -> None:
        self._blend = blend
        self._points = points.astype(float)
        self._mean_square = max(2 * float(self._points.var(axis=0).sum()), 1e-12)
        self._near = self._membership(self._nearest(points)[0])  # each node is its own nearest
        common = (self._near @ self._near.T).multiply((self._near + self._near.T) > 0).tocsr()
        common.setdiag(0)
        common.eliminate_zeros()
        links = common.power(_SHARPNESS)
        scale = sparse.diags_array(1 / np.sqrt(links.sum(axis=1).clip(1e-9)))
        self._step = (_ALPHA * scale @ links @ scale).tocsr().astype(np.float32)

    def attach(self, points: Points) -> sparse.csr_array:
        """Return each point's shares in the nodes near it, or in the one that it equals."""
        nearest, squares = self._nearest(points)
        own = self._membership(nearest)
        weights = (own @ self._near.T).multiply(own).tocsr().power(_SHARPNESS)
        is_node = squares.min(axis=1) <= _SAME * self._mean_square
        itself = self._membership(np.take_along_axis(nearest, squares.argmin(axis=1)[:, None], 1))
        shares = weights.multiply((~is_node / weights.sum(axis=1).clip(1e-9))[:, None])
        return sparse.csr_array(shares + itself.multiply(is_node[:, None]), dtype=np.float32)

    def spread(self, examples: Points) -> Reach:
        """Solve F = alpha S F + Y. Each example gives out one unit in all, wherever it lies."""
        seeds = self.attach(examples).T.toarray()
        momentum = np.float32(2 / (1 + np.sqrt(1 - _ALPHA**2)))
        before, reach = np.zeros_like(seeds), seeds.copy()
        for _ in range(_STEPS):
            before *= 1 - momentum
            before += momentum * (self._step @ reach + seeds)
            before, reach = reach, before
        reach = np.maximum(reach, 0)
        return np.asarray(reach / reach.sum(axis=0, dtype=float).clip(1e-9), np.float32)

    def gaps(self, examples: Points) -> Floats:
        """Return how far some nodes are from the nearest example, unless they are examples."""
        squares = squared_distances(examples, self._points[:_GAUGED]).min(axis=0)
        return np.asarray(np.sqrt(squares[squares > _SAME * self._mean_square]))

    def sparseness(self, points: Points) -> Floats:
        """Return each point's mean squared distance to the nodes around it, other than itself."""
        around = np.sort(self._nearest(points)[1], axis=1)[:, 1 : _SURROUNDINGS + 1]
        return np.asarray(around.sum(axis=1) / max(1, around.shape[1]))

    def weights(self, points: Points, reach: Reach, squares: Floats, sparseness: Floats) -> Floats:
        """Return every example's weight at each point. `squares` has their squared distances.

        These count from the edge of an example's own surroundings. A loose label such as "other"
        thus reaches farther than a tight one.
        """
        return self._blended(self.attach(points) @ reach, squares - sparseness)

    def popularity(
        self, examples: Points, classes: Classes, reach: Reach, sparseness: Floats
    ) -> Floats:
        """Return a factor for each example's weight: a common label is likelier where in doubt."""
        if not self._blend.popularity:
            return np.ones(len(classes))
        squares = squared_distances(examples, self._points[:_GAUGED]).T
        weights = self._blended(reach[:_GAUGED], squares - sparseness)
        won = (weights / weights.sum(axis=1, keepdims=True)).sum(axis=0)
        return np.asarray((np.bincount(classes, won)[classes] + 1) ** self._blend.popularity)

    def _blended(self, arrived: Reach, squares: Floats) -> Floats:
        nearest = np.nan_to_num(squares.min(axis=1, keepdims=True), posinf=0)
        closeness = np.exp((nearest - squares) / (2 * self._blend.variance * self._mean_square))
        return np.asarray((arrived + _FLOOR) ** self._blend.power * closeness)

    def _nearest(self, points: Points) -> tuple[Indices, Floats]:
        count = min(_NEIGHBOURS + 1, len(self._points))
        indices, squares = [], []
        for start in range(0, len(points), _AT_ONCE):
            to_all = squared_distances(points[start : start + _AT_ONCE], self._points)
            indices.append(to_all.argpartition(count - 1, axis=1)[:, :count].copy())
            squares.append(np.take_along_axis(to_all, indices[-1], 1))
        return np.concatenate(indices), np.concatenate(squares)

    def _membership(self, nodes: Indices) -> sparse.csr_array:
        starts = np.arange(0, nodes.size + 1, nodes.shape[1])
        shape = (len(nodes), len(self._points))
        return sparse.csr_array((np.ones(nodes.size), nodes.ravel(), starts), shape)
