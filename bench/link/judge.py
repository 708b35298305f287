"""Simulates the traces that measure.py left, and sets the predictions beside its times."""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

Record = dict[str, Any]

# The worst links of "Exploring The Latency and Bandwidth Tolerance of CUDA Applications". Its
# latency is 100,000 cycles, and its CPU ran at 2.66 GHz.
PAPER_LINKS = ["--bandwidth 10Mb/s", "--latency 37.6us"]


def seconds(runs: list[list[int]]) -> float:
    return median(run[1] - run[0] for run in runs) / 1e9


def cut(events: list[Record], start: int, end: int) -> list[Record]:
    """The calls made in that time, their work, and the facts."""
    calls = {
        event["args"]["correlation"]
        for event in events
        if event.get("cat") == "cuda_driver" and start <= event["ts"] * 1000 <= end
    }
    return [e for e in events if e["ph"] == "M" or e.get("args", {}).get("correlation") in calls]


def simulate(trace: Path, link: str) -> Record:
    command = ["cushion", "simulate", "--json", *link.split(), str(trace)]
    return dict(json.loads(subprocess.check_output(command)))


def predict(traces: list[Path], link: str) -> float:
    return float(median(simulate(trace, link)["predicted_seconds"] for trace in traces))


def judge_links(records: list[Record], cuts: dict[str, list[Path]]) -> None:
    errors: dict[str, dict[str, str]] = defaultdict(dict)
    sizes = []
    for record in (r for r in records if "link" in r):
        measured = seconds(record["runs"])
        error = predict(cuts[record["program"]], record["link"]) / measured - 1
        errors[record["link"]][record["program"]] = f"{measured * 1000:.1f} {error:+.1%}"
        sizes.append(abs(error))
    print("Measured milliseconds, and the error of the prediction")
    print(f"  {'':54}" + "".join(f"{name:>14}" for name in cuts))
    for link, row in errors.items():
        print(f"  {link:54}" + "".join(f"{row.get(name, ''):>14}" for name in cuts))
    print(
        f"  median {median(sizes):.1%} (target 2%), worst {max(sizes):.1%} (target 10%), ", end=""
    )
    print(f"{sum(size > 0.1 for size in sizes)} of {len(sizes)} over 10%")

    replays = [simulate(trace, "") for traces in cuts.values() for trace in traces]
    worst = max(abs(r["predicted_seconds"] / r["recorded_seconds"] - 1) for r in replays)
    print(f"Replay of the recorded link: worst error {worst:.2%} (target 1%)")
    print("Predicted slowdown on the paper's worst links (it found 1.6 and 1.8)")
    for link in PAPER_LINKS:
        ratios = (predict(traces, link) / predict(traces, "") for traces in cuts.values())
        print(f"  {link:54}" + "".join(f"{ratio:14.2f}" for ratio in ratios))


def judge_cost(records: list[Record], events: list[Record]) -> None:
    runs: dict[str, dict[str, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    for record in (r for r in records if "side" in r):
        runs[record["program"]][record["side"]] += record["runs"]
    for name, sides in runs.items():
        plain = seconds(sides.pop("plain"))
        work = cut(events, *sides["cushion trace"][0][:2])
        kernels = sum(event.get("cat") == "kernel" for event in work)
        print(f"Cost of tracing {name}: {plain * 1000:.2f} ms plain, {kernels} kernels")
        for side, times in sides.items():
            extra = seconds(times) - plain
            print(f"  {side:28}{extra / plain:+8.1%}{extra / kernels * 1e6:+8.2f} us a launch")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    records = [json.loads(line) for line in (folder / "measured.jsonl").read_text().splitlines()]
    names = {record["trace"] for record in records if "trace" in record}
    traces = {name: json.loads((folder / name).read_text()) for name in names}
    cuts: dict[str, list[Path]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for record in (r for r in records if "trace" in r):
            whole = traces[record["trace"]]
            for start, end, _ in record["runs"]:
                path = Path(scratch, f"{start}.json")
                events = cut(whole["traceEvents"], start, end)
                path.write_text(json.dumps(whole | {"traceEvents": events}))
                cuts[record["program"]].append(path)
        judge_links(records, cuts)
    if "torch.json" in traces:
        judge_cost(records, traces["torch.json"]["traceEvents"])


if __name__ == "__main__":
    main()
