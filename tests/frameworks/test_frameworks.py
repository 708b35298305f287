"""PyTorch, Triton, CuPy and JAX under the fence, on a real GPU with 132 SMs."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
WORKLOADS = [
    *("eager", "autograd", "compiled", "graphs", "cudnn", "attention", "nccl", "data_loader"),
    *("resnet", "triton_kernel", "cupy", "jax"),
    *("hugging_face_training", "hugging_face_generation"),
]
BAD_SMS = {
    "1": "7",
    "2": "0,131",
    "8": "0,3,7,8,12,66,124,131",
    "64": "0-15,32-47,64-79,116-131",
}
each_fence = pytest.mark.parametrize("bad", BAD_SMS.values(), ids=BAD_SMS)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUSHION_STATE_DIR", str(tmp_path / "state"))


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=400, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-6000:]
    return done.stdout


def cushion(bad, *options):
    return (
        "cushion",
        "run",
        "--bad-sm",
        bad,
        "--report",
        "report.json",
        *options,
        "--",
        sys.executable,
    )


def instructions_on_bad_sms(bad, *options):
    """For each workload, the warp instructions that Nsight Compute counted on the busiest one."""
    metric = "sm__inst_executed.max"
    out = run(
        *(
            "ncu",
            "--clock-control",
            "none",
            "--cache-control",
            "none",
            "--replay-mode",
            "app-range",
        ),
        *("--target-processes", "all", "--metrics", metric, "--csv", "--log-file", "counts.csv"),
        *cushion(bad, *options),
        *(HERE / "workloads.py", "--watch", bad, *WORKLOADS),
    )
    assert out.count(": right") == len(WORKLOADS), out
    rows = csv.reader(Path("counts.csv").read_text().splitlines())
    empty, *counts = (int(row[-1].replace(",", "")) for row in rows if metric in row)
    found = {name: count - empty for name, count in zip(WORKLOADS, counts, strict=True)}
    print(found)
    return found


@each_fence
def test_every_workload_is_right(bad):
    out = run(*cushion(bad), HERE / "workloads.py", *WORKLOADS)
    assert out.count(": right") == len(WORKLOADS), out


@each_fence
def test_nothing_runs_on_a_bad_sm(bad):
    assert instructions_on_bad_sms(bad) == dict.fromkeys(WORKLOADS, 0)
    report = json.loads(Path("report.json").read_text())
    assert report["refused"] == 0
    assert all(report["gpus"][0][kind] > 0 for kind in ("launches", "copies", "memsets", "graphs"))


def test_every_workload_reaches_the_bad_sm_with_the_fence_off():
    assert min(instructions_on_bad_sms("7", "--fence", "off").values()) > 0


@each_fence
def test_odd_shaped_products_are_right(bad):
    result = json.loads(run(*cushion(bad), HERE / "gemm_sweep.py"))
    gpu = json.loads(Path("report.json").read_text())["gpus"][0]
    assert result["products"] == 660
    assert result["wrong"] == []
    # Reporting fewer SMs to the program would make cuBLAS compute wrong results.
    assert result["sm_count"] == gpu["sm_count"]
    assert result["target"] == gpu["sm_count"] - len(gpu["fenced_sms"])
