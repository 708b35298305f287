"""Times every fence on the papers' workloads, with more and more of the SMs marked bad.

Each fence has one process, which follows the fault map as it grows. The processes take turns with a
plain one, since a GPU drifts as it warms. No fault is injected. Exits with 1 if a result is wrong.
"""

import argparse
import contextlib
import json
import os
import queue
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import asdict
from pathlib import Path

from tables import Results, Row, Workload, print_tables

WORKLOADS = ["matmul", "histogram", "transpose", "convolution", "walsh", "scale"]
FENCES = ["partition", "sleep", "wait", "smart-wait", "handoff"]
ANSWER = r"[0-9a-f.+-]+( |$)"  # starts with a number or a digest
ROUNDS = 3
ROUNDS_WITH_ONE_BAD_SM = 7  # the differences are smallest there


class Worker:
    """A `papers --serve`. After a failure it has no more answers, and the others go on."""

    def __init__(self, name: str, command: list[str], patience: float) -> None:
        self.name, self.patience, self.failed = name, patience, False
        self.lines: queue.Queue[str] = queue.Queue()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
        threading.Thread(target=self.collect, daemon=True).start()

    def collect(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self.lines.put(line.decode(errors="replace").strip())
        self.lines.put("papers: ended")

    def fail(self, reason: str) -> None:
        print(f"{self.name} FAILED: {reason}", file=sys.stderr)
        self.failed = True
        self.process.kill()

    def send(self, request: str) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # `read` tells why
            self.process.stdin.write(f"{request}\n".encode())

    def read(self, wanted: str = ANSWER) -> str | None:
        """The next line that matches. Any other is a message, and is passed on."""
        while not self.failed:
            try:
                line = self.lines.get(timeout=self.patience)
            except queue.Empty:
                self.fail(f"no answer in {self.patience:g} s")
                break
            if line.startswith("papers:"):
                self.fail(line)
            elif re.match(wanted, line):
                return line
            else:
                print(f"{self.name}: {line}", file=sys.stderr)
        return None

    def ask(self, request: str) -> str | None:
        self.send(request)
        return self.read()

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        if self.process.wait() != 0 and not self.failed:
            self.fail(f"exit status {self.process.returncode}")


def required(answer: str | None) -> str:
    if answer is None:
        sys.exit("the plain run failed")
    return answer


def describe(plain: Worker, name: str) -> Workload:
    blocks, size = required(plain.ask(f"about {name}")).split(" ", 1)
    digest, milliseconds, threads = required(plain.ask(f"cpu {name}")).split()
    return Workload(name, size, int(blocks), digest, float(milliseconds), int(threads))


def verify(workers: list[Worker], work: Workload, bad: int) -> None:
    """All at once, so that their start-ups overlap."""
    for worker in workers:
        worker.send(f"digest {work.name}")
    for worker in workers:
        if worker.read() not in (work.digest, None):
            worker.fail(f"{work.name} is WRONG with {bad} bad SMs")


def measure(plain: Worker, fenced: list[Worker], work: Workload, bad: int) -> Row:
    request = f"time {work.name}"
    plain_times = [float(required(plain.ask(request)))]
    ratios: dict[str, list[float]] = {worker.name: [] for worker in fenced}
    for turn in range(ROUNDS_WITH_ONE_BAD_SM if bad == 1 else ROUNDS):
        times = {worker.name: worker.ask(request) for worker in fenced[:: -1 if turn % 2 else 1]}
        plain_times.append(float(required(plain.ask(request))))
        for name, answer in times.items():
            if answer:
                ratios[name].append(float(answer) / statistics.mean(plain_times[-2:]))
    medians = {w.name: statistics.median(ratios[w.name]) for w in fenced if not w.failed}
    return Row(bad, statistics.median(plain_times), medians)


def bad_counts(sm_count: int, quick: bool) -> list[int]:
    """One SM, then eighths in whole pairs, which cost the partition no healthy SM."""
    eighths = {2 * round(sm_count * k / 16) for k in ([4] if quick else range(1, 8))}
    return sorted(count for count in {1, *eighths} if 0 < count < sm_count)


def cushion_map(*arguments: str) -> str:
    done = subprocess.run(["cushion", "map", "--gpu=0", *arguments], stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return done.stdout.decode()


def run_all(options: argparse.Namespace) -> Results:
    gpu = json.loads(cushion_map("--json"))["gpus"][0]
    if gpu["bad_sms"]:
        sys.exit("this benchmark needs a GPU with no bad SM")
    kind = "virtual GPU" if os.environ.get("CUSHION_VIRTUAL") else "real GPU"
    results = Results(f"{gpu['name']} ({kind})", gpu["sm_count"], options.fences)
    program = ["papers", "--serve", *(["--small"] if options.small else [])]

    def under(fence: str) -> list[str]:
        return ["cushion", "run", "--fence", fence, "--", *program]

    plain = Worker("plain", program if kind == "real GPU" else under("off"), options.patience)
    results.workloads = [describe(plain, name) for name in options.workloads]
    # A process that starts with no bad SM loads its code unchanged, so it serves that case alone.
    for counts in [*([] if options.quick else [[0]]), bad_counts(results.sm_count, options.quick)]:
        fenced: list[Worker] = []
        for bad in counts:
            if bad:
                cushion_map("add", f"0-{bad - 1}")
            for worker in fenced:
                worker.read("cushion: .* now avoiding SM")
            fenced = fenced or [Worker(f, under(f), options.patience) for f in options.fences]
            for work in results.workloads:
                verify([plain, *fenced], work, bad)
                work.rows.append(measure(plain, fenced, work, bad))
        for worker in fenced:
            worker.close()
        results.failed += [worker.name for worker in fenced if worker.failed]
    plain.close()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="gets papers.svg and papers.json")
    parser.add_argument("--quick", action="store_true", help="only one bad SM, and half of them")
    parser.add_argument("--small", action="store_true", help="small sizes, for the virtual GPU")
    parser.add_argument("--virtual", metavar="SMS", help="use a virtual GPU")
    for flag, names in ("--fences", FENCES), ("--workloads", WORKLOADS):
        parser.add_argument(flag, nargs="+", type=str.lower, choices=names, default=names)
    parser.add_argument("--patience", type=float, default=20, help="seconds to wait for an answer")
    options = parser.parse_args()
    if options.folder:
        options.folder.mkdir(parents=True, exist_ok=True)
    if options.virtual:
        os.environ["CUSHION_VIRTUAL"] = options.virtual

    start = time.monotonic()
    with tempfile.TemporaryDirectory() as state:
        os.environ["CUSHION_STATE_DIR"] = state
        results = run_all(options)
    print_tables(results)
    print(f"Measured in {time.monotonic() - start:.1f} s")
    if options.folder:
        figures = options.folder / "papers.json"
        figures.write_text(json.dumps({"version": 1, **asdict(results)}, indent=1) + "\n")
        subprocess.run(["papers_chart", figures, figures.with_suffix(".svg")], check=True)
    sys.exit(1 if results.failed else 0)


if __name__ == "__main__":
    main()
