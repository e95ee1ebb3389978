"""An adaptive genetic algorithm over binary masks (Srinivas and Patnaik 1994)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shortlist._types import Array, OnStatus, Subset
from shortlist.data.terms import Space

CROSSOVERS = ("single", "double", "uniform")
PATIENCE = 5
# Without a floor the fittest individuals would never change, and the search would stall.
LEAST_MUTATION = 0.5


@dataclass(frozen=True)
class Breeding:
    population: int
    crossover: str
    adaptive: bool
    p_crossover: float
    p_mutation: float | None
    max_generations: int
    tol: float
    max_size: int
    max_initial_size: int


@dataclass(frozen=True)
class Generation:
    """One generation of a genetic search. Generation 0 is the random start."""

    generation: int
    best_fitness: float
    mean_fitness: float
    best_size: int
    min_size: int
    max_size: int


@dataclass(frozen=True)
class Evolved:
    best: Subset
    history: list[Generation]
    shares: Array
    """Of the last generation, how much holds each term."""
    stop_reason: str


class Genetic:
    """A mask has a bit for each free term. Forced terms are in every individual."""

    def __init__(
        self,
        score: Callable[[Sequence[Subset]], Array],
        space: Space,
        breeding: Breeding,
        seed: int,
    ) -> None:
        self.score, self.space, self.breeding = score, space, breeding
        self.free = space.addable(space.forced)
        self.rng = np.random.default_rng(seed)
        self.most = min(breeding.max_size - len(space.forced), len(self.free))
        self.least = 0 if space.forced else 1

    def run(self, on_status: OnStatus) -> Evolved:
        breeding, history = self.breeding, []
        largest = max(self.least, min(self.most, breeding.max_initial_size))
        sizes = self.rng.integers(self.least, largest + 1, breeding.population)
        masks = self._places(np.zeros((breeding.population, len(self.free)), bool)) < sizes[:, None]
        fitness, reason = self._fitness(masks), "max_generations was reached"
        for generation in range(breeding.max_generations + 1):
            if generation:
                masks, fitness = self._next(masks, fitness)
            order = _fittest_first(masks, fitness)
            masks, fitness = masks[order], fitness[order]
            sizes = masks.sum(axis=1) + len(self.space.forced)
            figures = (
                float(fitness[0]),
                float(fitness.mean()),
                *map(int, (sizes[0], sizes.min(), sizes.max())),
            )
            history.append(Generation(generation, *figures))  # type: ignore[arg-type]
            on_status(f"generation {generation}, best {fitness[0]:.4g}")
            moves = np.abs(np.diff([record.mean_fitness for record in history[-PATIENCE - 1 :]]))
            if len(moves) == PATIENCE and (moves < breeding.tol).all():
                reason = f"mean fitness moved less than tol for {PATIENCE} generations"
                break
        shares = np.zeros(self.space.size)
        shares[self.free] = masks.mean(axis=0)
        return Evolved(tuple(sorted(self._subset(masks[0]))), history, shares, reason)

    def _next(self, masks: Array, fitness: Array) -> tuple[Array, Array]:
        """`masks` is in order of fitness, so rank selection goes by position."""
        count, breeding = len(masks), self.breeding
        chances = np.arange(count, 0, -1) / (count * (count + 1) / 2)
        mothers, fathers = self.rng.choice(count, (2, count // 2), p=chances)
        fitter = np.maximum(fitness[mothers], fitness[fathers])
        crosses = self.rng.random(len(fitter)) < breeding.p_crossover * self._scale(fitter, fitness)
        swapped = (
            self._crossings(len(fitter)) & crosses[:, None] & (masks[mothers] ^ masks[fathers])
        )
        children = self._repaired(np.vstack([masks[mothers] ^ swapped, masks[fathers] ^ swapped]))
        elders, elder_fitness, scale = masks[:1], fitness[:1], np.ones(len(children))
        if breeding.adaptive:
            own = self._fitness(children)
            scale = np.maximum(self._scale(own, fitness), LEAST_MUTATION)
            elders, elder_fitness = np.vstack([elders, children]), np.append(elder_fitness, own)
        rate = 1 / max(len(self.free), 2) if breeding.p_mutation is None else breeding.p_mutation
        flips = self.rng.random(children.shape) < rate * scale[:, None]
        children = self._repaired(children ^ flips)[: count - 1]
        best = _fittest_first(elders, elder_fitness)[:1]
        return np.vstack([elders[best], children]), np.append(
            elder_fitness[best], self._fitness(children)
        )

    def _scale(self, own: Array, fitness: Array) -> Array:
        """1 at or below the mean fitness, falling to 0 at the best."""
        span = fitness.max() - fitness.mean()
        if not self.breeding.adaptive or not span > 1e-12 * abs(fitness.max()):
            return np.ones(len(own))
        return np.clip((fitness.max() - own) / span, 0, 1)

    def _crossings(self, count: int) -> Array:
        """For each couple, the bits that they exchange."""
        width = len(self.free)
        if self.breeding.crossover == "uniform":
            return self.rng.random((count, width)) < 0.5
        cuts = self.rng.integers(1, max(width, 2), (2, count, 1))
        after = np.arange(width) >= cuts
        return after[0] if self.breeding.crossover == "single" else after[0] ^ after[1]

    def _repaired(self, masks: Array) -> Array:
        """Clear or set bits at random until each mask has an allowed size."""
        sizes = masks.sum(axis=1)
        wrong = (sizes < self.least) | (sizes > self.most)
        masks[wrong] = (
            self._places(masks[wrong]) < np.clip(sizes[wrong], self.least, self.most)[:, None]
        )
        return masks

    def _places(self, masks: Array) -> Array:
        """Each bit's place in a random order that has the set bits first."""
        return (self.rng.random(masks.shape) - masks).argsort(axis=1).argsort(axis=1)

    def _subset(self, mask: Array) -> Subset:
        return (*self.space.forced, *self.free[mask].tolist())

    def _fitness(self, masks: Array) -> Array:
        return self.score([self._subset(mask) for mask in masks])


def _fittest_first(masks: Array, fitness: Array) -> Array:
    """Equal fitness prefers fewer terms, then earlier ones."""
    level = np.round(fitness / max(np.abs(fitness).max(), 1e-300), 11)
    return np.lexsort((masks @ np.arange(masks.shape[1]), masks.sum(axis=1), -level))
