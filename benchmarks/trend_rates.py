"""How often `trends` flags noise, and finds a planted rise: python benchmarks/trend_rates.py [GROUPS] [SEED]"""

import random
import sys

from runlane.trends.rises import rises_in_amounts, rises_in_rate

#: Each gives a factor of about 1 with this relative spread.
NOISES = {
    "lognormal": lambda random, spread: random.lognormvariate(0, spread),
    "uniform": lambda random, spread: 1 + random.uniform(-1, 1) * spread * 3**0.5,
    "gamma": lambda random, spread: random.gammavariate(spread**-2, spread**2),
    "outliers": lambda random, spread: random.lognormvariate(0, spread) * (5 if random.random() < 0.05 else 1),
}
CASES = [
    *((15, 5, "lognormal", spread) for spread in (0.1, 0.15, 0.2)),
    *((20, 10, noise, 0.15) for noise in NOISES),
    (20, 10, "lognormal", 0.2),
    (30, 30, "gamma", 0.3),
]


def rises(random: random.Random, before: int, after: int, noise: str, spread: float, factor: float) -> list[str]:
    """The metrics flagged in a group whose cost changes by `factor`. Each amount has its own noise, and 5% fail."""
    failed = [float(random.random() < 0.05) for _ in range(before + after)]
    amounts = {
        name: [
            None if has_failed else NOISES[noise](random, spread) * (factor if name == "cost" and at >= before else 1)
            for at, has_failed in enumerate(failed)
        ]
        for name in ("cost", "tokens", "calls", "time")
    }
    return [rise.name for rise in (*rises_in_amounts(amounts), *rises_in_rate("failures", failed))]


def rates(seed: str, groups: int, before: int, after: int, noise: str, spread: float) -> tuple[float, float]:
    """The share of unchanged groups that are flagged, and of those with a rise of a half in which that is found."""
    case = random.Random(f"{seed} {before} {after} {noise} {spread}"), before, after, noise, spread
    flagged = sum(bool(rises(*case, 1)) for _ in range(groups))
    return flagged / groups, sum("cost" in rises(*case, 1.5) for _ in range(groups)) / groups


if __name__ == "__main__":
    groups, seed = int(sys.argv[1]) if sys.argv[1:] else 500, sys.argv[2] if sys.argv[2:] else "0"
    for before, after, noise, spread in CASES:
        flagged, found = rates(seed, groups, before, after, noise, spread)
        print(f"| {before} + {after} | {noise}, {spread:.0%} | {flagged:.1%} | {found:.1%} |", flush=True)
