"""Times PyTorch work with verification off, auto and all. They take turns, as a GPU drifts."""

import argparse
import json
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

MODES = ("off", "auto", "all")
WORKLOADS = ("training", "decoding")


def decoding(layers: int = 8, width: int = 4096, context: int = 512) -> Callable[[], object]:
    """One token of a 1.6-billion-parameter decoder, launched from Python."""
    import torch
    from torch.nn import functional

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device="cuda", dtype=torch.bfloat16) / width**0.5

    shapes = ((width, width), (width, width), (5 * width, width), (width, 5 * width))
    weights = [[random(*shape) for shape in shapes] for _ in range(layers)]
    cache, token = random(1, width // 128, context, 128), random(1, width)

    def step() -> object:
        x = token
        for query, out, up, down in weights:
            heads = functional.linear(functional.rms_norm(x, (width,)), query).view(1, -1, 1, 128)
            seen = functional.scaled_dot_product_attention(heads, cache, cache)
            x = x + functional.linear(seen.reshape(1, width), out)
            hidden = functional.gelu(functional.linear(functional.rms_norm(x, (width,)), up))
            x = x + functional.linear(hidden, down)
        return x.argmax().item()

    return step


def serve(seconds: float) -> None:
    """Reads a workload's name, and answers in milliseconds a step."""
    import torch

    shared = runpy.run_path(str(Path(__file__).parents[1] / "fence" / "worker.py"))
    steps = {"training": shared["BUILDERS"]["transformer step, bf16"](), "decoding": decoding()}
    for step in steps.values():
        shared["seconds_per_step"](step, 3)
    torch.cuda.empty_cache()
    print("ready", flush=True)
    for line in sys.stdin:
        shared["seconds_per_step"](steps[line.strip()], 1)
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            steps[line.strip()]()
            count += 1
        torch.cuda.synchronize()
        print((time.perf_counter() - start) / count * 1000, flush=True)


def compare(seconds: float, rounds: int, folder: Path) -> None:
    workers = {
        mode: subprocess.Popen(
            [
                *("cushion", "run", "--verify", mode, "--report", str(folder / mode), "--"),
                *(sys.executable, __file__, "--serve", f"--seconds={seconds}"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for mode in MODES
    }

    def ask(mode: str, workload: str | None) -> str:
        worker = workers[mode]
        assert worker.stdout
        if workload:
            print(workload, file=worker.stdin, flush=True)
        return str(worker.stdout.readline())

    for mode in MODES:
        ask(mode, None)
    for workload in WORKLOADS:
        times: dict[str, list[float]] = {mode: [] for mode in MODES}
        for mode in (*MODES, *reversed(MODES)) * rounds:
            times[mode].append(float(ask(mode, workload)))
        off, *others = (statistics.mean(times[mode]) for mode in MODES)
        added = (f"{m} {100 * (t / off - 1):+.1f}%" for m, t in zip(MODES[1:], others, strict=True))
        print(f"  {workload}: {off:.2f} ms a step; {', '.join(added)}", flush=True)
    for mode, worker in workers.items():
        worker.communicate()
        print(f"  {json.dumps(json.loads((folder / mode).read_text())['gemm'])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="of one sample")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(arguments.seconds)
        return
    with tempfile.TemporaryDirectory() as folder:
        compare(arguments.seconds, arguments.rounds, Path(folder))


if __name__ == "__main__":
    main()
