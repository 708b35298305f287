"""Reads the benchmarks' output, and prints each figure of figures.toml beside its target and peer.

The status is 1 if a benchmark failed or did not print a figure. A missed target is only marked.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import tomllib

FIGURES = tomllib.loads(Path(__file__).with_name("figures.toml").read_text())


class Row(NamedTuple):
    figure: str
    where: str = ""
    measured: str = ""
    target: str = ""
    result: str = ""
    peer: str = ""


def matches(pattern: str, figure: dict[str, str], log: str) -> list[str]:
    if "under" in figure:
        section = rf"^{figure['under']}.*\n((?:(?![A-Z][a-z]).*\n)*)"
        log = "".join(re.findall(section, log, re.MULTILINE))
    lines = re.findall(pattern.replace("#", r"([-+]?\d+\.?\d*)"), log, re.MULTILINE)
    return [value for line in lines for value in line.split()]


def judge(figure: dict[str, str], log: str, has_gpu: bool) -> Row:
    where, target, unit = figure.get("on", "real GPU"), figure.get("target"), figure.get("unit", "")
    peer = figure.get("peer", "")
    if "peer_pattern" in figure:
        found = matches(figure["peer_pattern"], figure, log)
        peer = peer.replace("#", found[0]) if found else ""
    row = Row(f"  {figure['name']}", where, target=target + unit if target else "", peer=peer)
    values = matches(figure["pattern"], figure, log)
    if not values:
        may_lack = "optional" in figure or (where == "real GPU" and not has_gpu)
        return row._replace(result="skipped" if may_lack else "NOT PRINTED")
    if not target:
        return row._replace(measured=values[0] + unit, result="no target")
    sign = -1 if target.startswith(">=") else 1
    worst = max(values, key=lambda value: sign * float(value))
    is_met = sign * float(worst) <= sign * float(target.split()[1])
    return row._replace(measured=worst + unit, result="met" if is_met else "MISSED")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-gpu", action="store_true")
    parser.add_argument("--failed", action="append", default=[], metavar="NAME")
    parser.add_argument("logs", nargs="+", type=Path, help="each has its benchmark's name")
    arguments = parser.parse_args()

    rows = []
    for path in arguments.logs:
        log = path.read_text(errors="replace")
        rows.append(Row(path.name, result="FAILED" if path.name in arguments.failed else ""))
        rows += [judge(figure, log, not arguments.no_gpu) for figure in FIGURES.get(path.name, [])]
        if path.name not in FIGURES:
            rows.append(Row("  it has no rows in bench/figures.toml", result="NOT PRINTED"))

    table = [Row("Figure", "On", "Measured", "Target", "Result", "Peer"), *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print("\n== Summary. A figure of several cases is the worst of them. Every fault is injected.")
    for row in table:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )
    counts = Counter(row.result.lower() for row in rows if row.result)
    print(", ".join(f"{count} {result}" for result, count in sorted(counts.items())))
    return int(counts["failed"] + counts["not printed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
