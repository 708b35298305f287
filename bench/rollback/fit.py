"""Fits the thesis's cost formula to the output of `rollback_costs --model`, given its report.

extra time = n * (t_d * waves + a_sp * M_sp) + a_g * (all logged bytes)
"""

import json
import statistics
import sys
from pathlib import Path

# By kernel and size: threads in the grid, waves of blocks on 132 SMs, and shared bytes in the grid.
GRIDS = {
    ("sgemm", 1): (4096 * 256, 4096 / (132 * 2), 4096 * 8320),
    ("stencil", 3): (1024 * 1024, 4096 / (132 * 8), 0),
    ("kmeans", 2): (1_000_000, 15625 / (132 * 10), 0),
}
LOGGED_BYTES = {1: 48 * 4 << 19, 2: 48 * 4 << 20, 3: 48 * 4 << 21}  # by smooth, at each size

report = json.loads(Path(sys.argv[1]).read_text())
thread_bytes = {k["kernel"]: k["thread_bytes"] for k in report["checkpoint"]["protected"]}
extra_us: dict[tuple[str, int], dict[int, float]] = {}
for words in (line.split() for line in sys.stdin if " checkpoints " in line):
    times = extra_us.setdefault((words[0], int(words[2])), {})
    times[int(words[3])] = 1000 * (float(words[8]) - float(words[5]))

# Each kernel gives the cost of one checkpoint for one wave, against the megabytes that it saves.
megabytes, costs = [], []
for (name, size), (threads, waves, shared) in GRIDS.items():
    times = extra_us[name, size]
    slope = statistics.linear_regression(list(times), list(times.values())).slope
    megabytes.append((threads * thread_bytes[name] + shared) / 1e6 / waves)
    costs.append(slope / waves)
a_sp, t_d = statistics.linear_regression(megabytes, costs)
print(f"t_d = {t_d:.2f} us a wave, a_sp = {a_sp:.3f} us/MB")
for (name, _), saved, cost in zip(GRIDS, megabytes, costs, strict=True):
    print(f"  {name}: {saved:.1f} MB a wave, {cost:.2f} us, fitted {t_d + a_sp * saved:.2f} us")
a_g = [
    min(times.values()) / (LOGGED_BYTES[size] / 1e6)
    for (name, size), times in extra_us.items()
    if name == "smooth"
]
print(f"a_g = {statistics.median(a_g):.2f} us/MB")
