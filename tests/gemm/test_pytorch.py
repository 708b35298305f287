"""Stock PyTorch under --verify, on a real GPU."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
FAULT_SECONDS = 6  # well after the checkpoint, even while three processes load their kernels
FAULT = ("--inject", f"sm=7,unit=gemm,bit=0,rate=0.01,after={FAULT_SECONDS}s")
TORCHRUN = (sys.executable, "-m", "torch.distributed.run", "--max-restarts=1")
ON_LOOPBACK = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Run:
    """Starts at once. Each has a state folder and a report of its own name."""

    def __init__(self, name, *words):
        self.name = name
        command = ("cushion", "run", "--state-dir", name, "--report", f"{name}.json", *words)
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def finish(self):
        self.out, self.err = self.process.communicate(timeout=300)
        print(self.name, *re.findall("^cushion.*", self.err, re.MULTILINE), sep="\n")
        assert self.process.returncode == 0, self.err[-4000:]
        self.report = json.loads(Path(f"{self.name}.json").read_text())
        print(self.report["gemm"])
        return self


def training(checkpoint, seconds):
    return (HERE / "training.py", checkpoint, str(seconds))


def test_a_failing_sm_is_named_and_training_ends_with_the_right_weights():
    launcher = (*TORCHRUN, *ON_LOOPBACK)
    guarded = Run("guarded", "--verify=auto", *FAULT, "--", *launcher, *training("a.pt", 16))
    healthy = Run("healthy", "--verify=off", "--", sys.executable, *training("b.pt", 0))
    exposed = Run("exposed", "--verify=off", *FAULT, "--", sys.executable, *training("c.pt", 7))
    healthy.finish()
    # The checkpoints are from before the fault, so each is as good as the others.
    fenced = Run(
        "fenced", "--verify=off", "--bad-sm=6-7", "--", sys.executable, *training("b.pt", 0)
    )

    assert exposed.finish().report["injected"] > 0
    assert exposed.out != healthy.out
    assert "cushion:" not in exposed.err

    gemm = guarded.finish().report["gemm"]
    assert gemm["blamed_sms"] == [6, 7]
    assert "stopping with status 75" in guarded.err
    began = float(re.search(r"first products at (\S+)", guarded.err)[1]) + FAULT_SECONDS
    named = next(Path("guarded/maps").glob("*.json")).stat().st_mtime
    print(f"named {named - began:.1f} s after the fault began")
    assert named - began < 10
    assert Path("a.pt").stat().st_mtime < began
    assert gemm["last_clean_ms"] / 1000 < began
    assert guarded.out == fenced.finish().out


@pytest.mark.parametrize("mode", ["all", "auto"])
def test_odd_shaped_products_raise_no_alarm(mode):
    sweep = HERE.parent / "frameworks" / "gemm_sweep.py"
    run = Run(mode, f"--verify={mode}", "--verify-budget=100", "--", sys.executable, sweep).finish()
    gemm = run.report["gemm"]
    assert json.loads(run.out)["wrong"] == []
    assert gemm["errors"] == 0
    assert gemm["verified"] > 0.9 * gemm["calls"] > 1000
    assert "cushion:" not in run.err


def test_fp8_epilogues_and_graphs_keep_every_bit():
    program = ("--verify-budget=100", "--", sys.executable, HERE / "features.py")
    off, every, auto = (Run(mode, f"--verify={mode}", *program) for mode in ("off", "all", "auto"))
    assert off.finish().out == every.finish().out == auto.finish().out
    assert every.report["gemm"]["verified"] >= 24
    assert every.report["gemm"]["errors"] == auto.report["gemm"]["errors"] == 0
