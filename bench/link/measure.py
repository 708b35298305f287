"""Traces each program, times it over imposed links, and times tracing beside torch.profiler.

Leaves the traces and measured.jsonl in a folder for judge.py, which needs no GPU.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

NATIVE = "--latency 1us"
LINKS = [
    NATIVE,
    *(f"--latency {latency}" for latency in ("10us", "100us", "1ms")),
    *(f"--bandwidth {rate}" for rate in ("100Gb/s", "10Gb/s", "1Gb/s", "100Mb/s")),
    "--latency 10us --bandwidth 10Gb/s --protocol blocking",
    "--latency 100us --bandwidth 1Gb/s --protocol blocking",
    "--latency 1ms --bandwidth 1Gb/s --protocol cached",
    "--link ethernet",
    "--link ethernet --protocol cached",
]
WARM_UP_SECONDS = 0.1
TORCH_PROGRAMS = ["training", "inference"]
COST_PROGRAMS = ["large-step", "tiny-step", "launches"]


class Run(NamedTuple):
    start: int
    end: int
    digest: str


class Worker:
    def __init__(self, *command: str) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def send(self, *words: str) -> None:
        print(*words, file=self.process.stdin, flush=True)

    def read(self) -> list[str]:
        assert self.process.stdout
        return str(self.process.stdout.readline()).split() or sys.exit("a program ended early")

    def run(self, *words: str) -> Run:
        self.send(*words)
        start, end, digest = self.read()
        return Run(int(start), int(end), digest)

    def repeat(self, seconds: float, *words: str) -> list[Run]:
        runs = [self.run(*words)]
        while runs[-1].end - runs[0].start < seconds * 1e9 and len(runs) < 9:
            runs.append(self.run(*words))
        return runs


def settings(link: str) -> list[str]:
    words = link.split()
    given = dict(zip(words[::2], words[1::2], strict=True))
    options = ("link", "latency", "bandwidth", "protocol")
    return [f"CUSHION_{name.upper()}={given.get('--' + name, '')}" for name in options]


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.folder: Path = arguments.folder
        self.seconds: float = arguments.seconds
        self.rounds: int = arguments.rounds
        self.only: str = arguments.only
        self.gpu = ["--virtual"] if arguments.virtual else []
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = (self.folder / "measured.jsonl").open("w")

    def note(self, **facts: object) -> None:
        print(json.dumps(facts), file=self.log, flush=True)

    def pair(self, trace: str, *command: str) -> list[Worker]:
        return [
            Worker("cushion", "trace", *self.gpu, "-o", str(self.folder / trace), "--", *command),
            Worker("cushion", "run", *self.gpu, *NATIVE.split(), "--", *command),
        ]

    def check_links(self, trace: str, names: list[str], traced: Worker, linked: Worker) -> None:
        for name in (name for name in names if not self.only or name in self.only.split(",")):
            linked.repeat(WARM_UP_SECONDS, name, *settings(NATIVE))
            traced.repeat(WARM_UP_SECONDS, name)
            recorded = [traced.run(name) for _ in range(5)]
            self.note(program=name, trace=trace, runs=recorded)
            for link in LINKS:
                runs = linked.repeat(self.seconds, name, *settings(link))
                assert {run.digest for run in runs} == {recorded[0].digest}, "results differ"
                self.note(program=name, link=link, runs=runs)

    def time_tracing(self, plain: Worker, traced: Worker, profiled: Worker) -> None:
        sides = {
            "plain": (plain, ""),
            "cushion trace": (traced, ""),
            "torch.profiler, CUDA only": (profiled, "PROFILE=cuda"),
            "torch.profiler": (profiled, "PROFILE=all"),
        }
        for name in COST_PROGRAMS:
            for _ in range(self.rounds):
                for side, (worker, setting) in sides.items():
                    if not setting:
                        worker.run(name)  # as warm as the profiled step, which follows one
                    self.note(program=name, side=side, runs=[worker.run(name, setting)])


def warm_up(workers: list[Worker], names: list[str]) -> None:
    for name in names:
        for worker in workers:
            worker.send(name)
    for worker in workers * len(names):
        worker.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=0.15, help="for each program and link")
    parser.add_argument("--rounds", type=int, default=13, help="of timing the tracers")
    parser.add_argument("--virtual", action="store_true", help="a trial, without PyTorch")
    parser.add_argument("--only", default="", help="some of the programs, with commas")
    arguments = parser.parse_args()
    bench = Bench(arguments)

    python = (sys.executable, str(Path(__file__).with_name("torch_programs.py")))
    seven = bench.pair("seven.json", "link_programs", *(["--small"] if bench.gpu else []))
    torches = [] if bench.gpu else [*bench.pair("torch.json", *python)]
    torches += [] if bench.gpu else [Worker(*python), Worker(*python)]
    names, *_ = [worker.read() for worker in seven + torches]
    bench.check_links("seven.json", names, *seven)
    if torches:
        traced, linked, plain, profiled = torches
        warm_up(torches, TORCH_PROGRAMS + COST_PROGRAMS)
        bench.check_links("torch.json", TORCH_PROGRAMS, traced, linked)
        bench.time_tracing(plain, traced, profiled)
    for worker in seven + torches:
        worker.process.communicate()


if __name__ == "__main__":
    main()
