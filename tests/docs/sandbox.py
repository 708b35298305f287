"""A folder that looks like a built checkout, in which examples reach only the virtual GPU."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent.parent

# Examples can call these, the stand-ins and the build's programs, and nothing else.
TOOLS = """awk bash cat cmp cp diff dirname env grep gzip head install ls mkdir mktemp realpath rm
    sed sleep sort tail taskset tee timeout"""
BUILDERS = ["cmake", "make", "man", "pkg-config"]  # they get the whole PATH for their own use

# Parts of the checkout that would build again, or start this test again.
SCRIPTS = {
    "scripts/build.sh": "true",
    "scripts/setup.sh": "true",
    "scripts/test.sh": "skip 'it is the test suite'",
    "scripts/lint.sh": "skip 'it is a part of CI'",
    "scripts/fuzz.sh": "skip 'it takes minutes'",
    "tests/install/from-clone.sh": "skip 'it takes minutes'",
    "tests/stress/threads.sh": "skip 'it takes minutes'",
    ".ci/run": "skip 'it is CI'",
    "bench/run": f"for name; do [[ -x {SOURCE}/bench/$name/run ]] || exit; done\n"
    "skip 'benchmarks take minutes, and most need a real GPU'",
}

# The reader's files.
FILES = """
    cp build/programs/docs_app app
    cp build/programs/image_filter app_without_marks
    cushion trace -o app.json -- ./app
    cp app.json train.json
    gzip <app.json >infer.json.gz
    cushion run --verify all --inject sm=7,unit=gemm,bit=30 -- multiply || (($? == 75))
    saved=("$CUSHION_STATE_DIR"/evidence-*/*.json)
    cp "$saved" evidence.json
    cp "$saved.operands" evidence.json.operands
    nvcc -ptx -arch=sm_90 app.cu -o kernels.ptx
    rm -r "$CUSHION_STATE_DIR"
"""


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)


class Sandbox:
    def __init__(self, build, folder):
        self.build, self.top = build, folder
        self.checkout, self.template = folder / "checkout", folder / "template"
        self.cache = (build / "CMakeCache.txt").read_text()
        if re.search(r"^CUSHION_CARD_CONTROL:\w+=(?!(OFF|0)$)", self.cache, re.MULTILINE):
            raise SystemExit("this build can set a real card, so no example is run with it")
        self.make_path()
        self.make_checkout()
        status, output = self.run(f"set -e{FILES}")
        if status != 0:
            raise SystemExit(f"cannot make the reader's files:\n{output}")
        self.checkout.rename(self.template)
        self.reset()

    def make_path(self):
        path = self.top / "path/bin"
        shutil.copytree(HERE / "stand-ins", path)
        (self.top / "tool").symlink_to(self.build)
        for tool in TOOLS.split():
            (path / tool).symlink_to(shutil.which(tool))
        for tool in BUILDERS:
            write_script(path / tool, f'PATH=$FULL_PATH:$PATH exec {tool} "$@"')
        nvcc = re.search(r"^CMAKE_CUDA_COMPILER:\w+=(.*)", self.cache, re.MULTILINE)[1]
        write_script(path / "nvcc", f'PATH=$FULL_PATH exec {nvcc} "$@"')

    def make_checkout(self):
        for name in ("deploy", "include", "scripts"):
            shutil.copytree(SOURCE / name, self.checkout / name)
        for name, text in SCRIPTS.items():
            write_script(self.checkout / name, text)
        for file in (SOURCE / "Makefile", HERE / "app.cu"):
            shutil.copy(file, self.checkout)
        (self.checkout / "cushion").symlink_to(".")
        (self.checkout / "root/etc/systemd/system").mkdir(parents=True)

        build = self.checkout / "build"
        write_script(build / "bin/cushion", f'exec {self.top}/path/bin/cushion "$@"')
        (build / "demo").mkdir()
        shutil.copy(self.build / "demo/run", build / "demo")
        for name in ("bench", "programs", "cmake_install.cmake", "CPackConfig.cmake"):
            (build / name).symlink_to(self.build / name)
        (self.checkout / "build-package").symlink_to("build")

    def reset(self):
        shutil.rmtree(self.checkout, ignore_errors=True)
        shutil.copytree(self.template, self.checkout, symlinks=True)

    def programs(self):
        """The first words that make code in prose a command."""
        in_checkout = [*self.checkout.glob("build/*/*"), *map(self.checkout.joinpath, SCRIPTS)]
        return {
            *(file.name for file in (HERE / "stand-ins").iterdir()),
            *(str(file.relative_to(self.checkout)) for file in in_checkout if file.is_file()),
            *BUILDERS,
            "nvcc",
            "taskset",
        }

    def take_skip(self):
        """The reason, if the last command was skipped."""
        note = self.top / "skipped"
        reason = note.read_text().strip() if note.exists() else None
        note.unlink(missing_ok=True)
        return reason

    def run(self, command, **settings):
        environment = {
            "PATH": f"{self.top}/path/bin:{self.build}/programs",
            "FULL_PATH": os.environ["PATH"],
            "HOME": self.checkout / "root",
            "DESTDIR": self.checkout / "root",
            "PKG_CONFIG_PATH": self.checkout / "root/usr/lib/pkgconfig",
            "SKIPPED": self.top / "skipped",
            "CUSHION_STATE_DIR": self.checkout / "state",
            "CUSHION_VIRTUAL": "16",
            "CUSHION_RUNS": "4",
            "LD_LIBRARY_PATH": self.build / "lib/cushion/virtual",
        }
        with subprocess.Popen(
            ["/bin/bash", "-o", "pipefail", "-c", command],
            cwd=self.checkout,
            env=environment | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        ) as shell:
            try:
                output = shell.communicate(timeout=300)[0]
            except subprocess.TimeoutExpired:
                os.killpg(shell.pid, signal.SIGKILL)
                output = "it did not end"
        return shell.returncode, output
