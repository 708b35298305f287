"""Times PyTorch work plain and fenced. They take turns, since a GPU drifts as it warms."""

import argparse
import re
import statistics
import subprocess
import sys
from pathlib import Path

SM_COUNT = 132
# Bad SMs, and how many SMs fencing them costs.
FENCES = {"7": 2, "0,3,7,8,12,66,124,131": 16, "0-15,32-47,64-79,116-131": 64}


class Worker:
    def __init__(self, *prefix: str) -> None:
        command = [*prefix, sys.executable, str(Path(__file__).with_name("worker.py"))]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def send(self, name: str) -> None:
        print(name, file=self.process.stdin, flush=True)

    def read(self) -> str:
        assert self.process.stdout
        return str(self.process.stdout.readline()).strip()

    def time(self, name: str) -> float:
        self.send(name)
        return float(self.read())


def measure(workers: list[Worker], name: str, rounds: int) -> tuple[float, list[float]]:
    """The plain time, and each other worker's ratio to it."""
    for worker in workers:
        worker.send(name)
    for worker in workers:
        worker.read()
    plain, *fenced = workers
    times, ratios = [], []
    for worker in fenced:
        plain.time(name)
        samples = [[w.time(name) for w in (plain, worker, worker, plain)] for _ in range(rounds)]
        times += [sample[0] for sample in samples]
        ratios.append(statistics.median((b + c) / (a + d) for a, b, c, d in samples))
    return statistics.median(times), ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a regular expression for the workloads to time")
    arguments = parser.parse_args()
    workers = [Worker(), *(Worker("cushion", "run", "--bad-sm", bad, "--") for bad in FENCES)]
    names, *_ = (worker.read().split("\t") for worker in workers)

    limits = (f"f={f} ({SM_COUNT / (SM_COUNT - f):.3f})" for f in FENCES.values())
    print(f"  {'time ratio (N/(N-f))':24}{'plain ms':>10}" + "".join(f"{x:>15}" for x in limits))
    for name in (name for name in names if re.search(arguments.only, name)):
        plain, ratios = measure(workers, name, arguments.rounds)
        row = "".join(f"{ratio:15.3f}" for ratio in ratios)
        print(f"  {name:24}{plain:10.2f}{row}", flush=True)
    for worker in workers:
        worker.process.communicate()


if __name__ == "__main__":
    main()
