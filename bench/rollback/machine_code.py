"""Counts the instructions in each example's hot loop, plain and protected. It needs no GPU."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(*command: str | Path, detector: str = "assert") -> str:
    environment = {**os.environ, "CUSHION_DETECT": detector}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def hot_loop(listing: str) -> int:
    """The length of the innermost loop with the most fused multiply-adds."""
    code = [(int(a, 16), text) for a, text in re.findall(r"/\*(\w{4,5})\*/\s+(.*?);", listing)]
    jumps = [(int(text.split()[-1], 16), at) for at, text in code if re.search("BRA.* 0x", text)]
    loops = [(start, end) for start, end in jumps if start < end]
    bodies = [
        [text for at, text in code if start <= at <= end]
        for start, end in loops
        if not any(start <= other and last < end for other, last in loops)
    ]
    return len(max(bodies, key=lambda body: sum(bool(re.search("[FD]FMA", x)) for x in body)))


def assemble(ptx: Path) -> dict[str, tuple[int, int, int]]:
    """By kernel: registers, bytes spilled, and instructions in the hot loop."""
    cubin = ptx.with_suffix(".cubin")
    log = run("ptxas", "-arch=sm_90", "-v", ptx, "-o", cubin)
    pattern = r"entry function '(\S+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    return {
        name: (int(used), int(spilled), hot_loop(run("cuobjdump", "-sass", "-fun", name, cubin)))
        for name, spilled, used in re.findall(pattern, log, re.DOTALL)
        if re.search("sgemm|stencil|kmeans|smooth", name)
    }


if not shutil.which("cuobjdump"):
    print("skipped: counting instructions needs cuobjdump and nvdisasm")
    sys.exit()
with tempfile.TemporaryDirectory() as folder:
    source, protected = Path(folder, "plain.ptx"), Path(folder, "protected.ptx")
    example = ROOT / "examples/checkpoint/main.cu"
    run("nvcc", "-arch=sm_90", "-ptx", "-I", ROOT / "include", example, "-o", source)
    plain = assemble(source)
    limits = [word for name, counts in plain.items() for word in (name, str(counts[0]))]
    print("(registers, bytes spilled, instructions in the hot loop)")
    for detector in ("assert", "duplicate"):
        protected.write_text(run("rollback_protect", source, *limits, detector=detector))
        counts = assemble(protected)
        for name, before in plain.items():
            after = counts.get(name + "$unlogged", counts[name])
            print(f"{detector:9} {name:28} plain {before}, protected {after}")
