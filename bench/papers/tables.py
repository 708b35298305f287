"""The figures that measure.py gathers, and their tables."""

import math
from dataclasses import dataclass, field

# How much longer than the ideal Handoff may take.
TARGET, TINY_BLOCKS_TARGET = 1.02, 1.05


@dataclass
class Row:
    bad_sms: int
    plain_ms: float
    ratios: dict[str, float]  # each fence's time over the plain one


@dataclass
class Workload:
    name: str
    size: str
    blocks: int
    digest: str
    cpu_ms: float
    cpu_threads: int
    rows: list[Row] = field(default_factory=list)


@dataclass
class Results:
    gpu: str
    sm_count: int
    fences: list[str]
    workloads: list[Workload] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def ideal(sm_count: int, row: Row) -> float:
    return sm_count / (sm_count - row.bad_sms)


def in_whole_waves(sm_count: int, row: Row, blocks: int) -> float:
    """The same for blocks that cannot be split, where a wave is one block on each SM."""
    return math.ceil(blocks / (sm_count - row.bad_sms)) / math.ceil(blocks / sm_count)


def print_workload(results: Results, work: Workload) -> None:
    print(f"\n{work.name}: {work.size}, {work.blocks} blocks;", end=" ")
    print(f"CPU {work.cpu_ms:.1f} ms on {work.cpu_threads} threads")
    fences = "".join(f"{fence:>16}" for fence in results.fences)
    print(f"  bad SMs  plain ms   ideal   waves{fences}")
    for row in work.rows:
        limit = ideal(results.sm_count, row)
        waves = in_whole_waves(results.sm_count, row, work.blocks)
        line = f"  {row.bad_sms:7}{row.plain_ms:10.4f}{limit:8.3f}"
        line += f"{waves:8.3f}" if abs(waves / limit - 1) > 0.002 else " " * 8
        for ratio in (row.ratios.get(fence) for fence in results.fences):
            cell = (
                f"{ratio:.3f} ({work.cpu_ms / row.plain_ms / ratio:4.0f}x)" if ratio else "failed"
            )
            line += f"{cell:>16}"
        print(line)


def worst_of(figures: dict[int, float], target: float) -> str:
    """`figures` are by the number of bad SMs."""
    if not figures:
        return "not measured"
    bad = max(figures, key=figures.__getitem__)
    return f"{figures[bad]:.3f} at {bad:3} bad: {'met' if figures[bad] <= target else 'MISSED'}"


def print_targets(results: Results) -> None:
    columns = "  {:13}{:8}{:27}{:27}{}"
    print("\nHandoff's time")
    print(columns.format("", "", "over the ideal", "", "over Wait's (target 1)"))
    print(columns.format("", "target", "with one bad SM", "at worst", "at worst"))
    for work in results.workloads:
        target = TINY_BLOCKS_TARGET if work.name == "scale" else TARGET
        rows = [row for row in work.rows if row.bad_sms and "handoff" in row.ratios]
        over_ideal = {r.bad_sms: r.ratios["handoff"] / ideal(results.sm_count, r) for r in rows}
        over_wait = {
            r.bad_sms: r.ratios["handoff"] / r.ratios["wait"] for r in rows if "wait" in r.ratios
        }
        with_one = {bad: figure for bad, figure in over_ideal.items() if bad == 1}
        cells = worst_of(with_one, target), worst_of(over_ideal, target), worst_of(over_wait, 1)
        print(columns.format(work.name, str(target), *cells))


def print_tables(results: Results) -> None:
    print(f"{results.gpu}, N = {results.sm_count} SMs, of which 0 to f-1 are marked bad")
    print("Time over the plain run's (and the gain over the CPU). The ideal is N/(N-f); work that")
    print("waits for memory can beat it. 'waves' is what whole blocks allow, where that differs.")
    for work in results.workloads:
        print_workload(results, work)
    print_targets(results)
    failed = ", ".join(dict.fromkeys(results.failed))
    print(f"\nFAILED: {failed}" if failed else "\nEvery result matches the CPU's.")
