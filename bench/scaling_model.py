"""Estimates how jobs scale from 8 to 512 cards. Nothing here has been measured on more than one.

The work and the bytes are the one-card figures of docs/performance.md, and the exchanges those that bench/scaling.py
counts. The options describe your cluster; their defaults are assumptions.
"""

import argparse
import math
from dataclasses import dataclass

CARDS = 8, 16, 32, 64, 128, 256, 512
GB = 1e9
START = 1.0  # seconds, of MPI and CUDA


@dataclass
class Dealt:
    name: str
    units: int
    seconds: float  # these three are of one unit
    read: float
    written: float

    def costs(self, cards: int, cluster: argparse.Namespace) -> dict[str, float]:
        rounds = math.ceil(self.units / cards)
        return {
            "cards" if self.units >= cards else "units": rounds * self.seconds,
            "writer": rounds * self.written / (cluster.rank_write * GB),
            "files": self.units * (self.read + self.written) / (cluster.storage * GB),
        }

    def seconds_on(self, cards: int, cluster: argparse.Namespace) -> float:
        return START + max(self.costs(cards, cluster).values())


@dataclass
class Split:
    name: str
    shared: float  # the seconds of an iteration that a team divides,
    repeated: float  # and those that each of its ranks spends
    reduced: float  # the bytes of an iteration's one all-reduce

    def costs(self, cards: int, cluster: argparse.Namespace) -> dict[str, float]:
        """A ring's bytes, and a tree's latency."""
        moved = 2 * self.reduced * (cards - 1) / cards
        return {
            "cards": self.shared / cards + self.repeated,
            "network": moved / (cluster.network * GB) + 2 * math.log2(cards) * cluster.latency * 1e-6,
        }

    def seconds_on(self, cards: int, cluster: argparse.Namespace) -> float:
        return sum(self.costs(cards, cluster).values())


SLAB = 64 * 2048
JOBS: list[Dealt | Split] = [
    Dealt("recon, 200 scans of P2048 x 2048 rows", 200 * 32, 0.35 / 8, SLAB * 1800 * 2, SLAB * 2048 * 4),
    Dealt("  with 100 iterations of sirt", 200 * 32, 100 * (0.059 + 0.039), SLAB * 1800 * 2, SLAB * 2048 * 4),
    Dealt("destripe, 200,000 images of 2000 x 2000", 12500, 16 * 6.58 / 2000, 16 * 8e6, 16 * 8e6),
    Dealt("register, 10,000 pairs at 1 mm", 10000, 0.072, 8e6, 192 * 224 * 192 * 7 * 4),
    Dealt("lgcp, 50 models of 4 chains", 200, 5.5, 0, 0),
    Dealt("match, 10,000 patterns of r20-p30", 10000, 0.077, 0, 0),
    Split("sirt of C512, --split angles", 0.109, 0, 4 * 512**3),
    Split("  --split slabs", 0.109, 0, 4 * 360 * 768**2),
    Split("  three times as large, --split angles", 81 * 0.109, 0, 27 * 4 * 512**3),
    Split("lgcp of 10,000 studies, --split studies", 29e-6, 91e-6, 4 * 2 * 228000),
    Split("match of r20-p30, --split pattern-edges", 0.068 / 30, 0, 4 * 30 * 2**20),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--storage", type=float, default=100, help="GB/s that the file system gives the whole job")
    parser.add_argument("--rank-write", type=float, default=1.8, help="GB/s that one rank writes")
    parser.add_argument("--network", type=float, default=25, help="GB/s between cards")
    parser.add_argument("--latency", type=float, default=5, help="microseconds for a message")
    cluster = parser.parse_args()
    print(f"{'estimated speed-up, and what bounds it':42}", *(f"{cards:>7} cards" for cards in CARDS))
    for job in JOBS:
        cells = []
        for cards in CARDS:
            costs = job.costs(cards, cluster)
            gain = job.seconds_on(1, cluster) / job.seconds_on(cards, cluster)
            cells.append(f"{gain:5.{int(gain < 10)}f} {max(costs, key=costs.__getitem__):7}")
        print(f"{job.name:42}", *cells)


if __name__ == "__main__":
    main()
