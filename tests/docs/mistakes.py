"""mistakes.py BUILD: the manual's test notices wrong examples, and keeps them from doing harm."""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

from run import run_page
from sandbox import Sandbox


def block(text):
    return f"```\n{text}\n```\n"


def cases(outside):
    """Pages, and the results of their examples."""
    return [
        (block("cushion run \\\n  --bad-sm 7 -- ./app  # fenced"), "passed"),
        (block("cushion run --bad-sms 7 -- ./app"), "failed"),
        (block("cushion run --fence strong -- ./app"), "failed"),
        (block("cushion run --bad-sm 7"), "failed"),
        (block("cushion map\ncushon map"), "passed failed"),
        (block("cushion map add|erase LIST"), "failed"),
        (block("$ cushion map add 3\n16 SMs, 1 bad: 3"), "passed"),
        (block("$ cushion map add 3\n16 SMs, 1 broken: 3"), "failed"),
        (block("export CUSHION_FENCE=strong\ncushion run -- ./app"), "passed failed"),
        ("```text\ncushon map\n```\n", ""),
        ("Use `cushion map erase`, or `cushion run\n--verify most`.", "failed failed"),
        ("Use `make instal` and `bench/run nothing`.", "failed failed"),
        (
            block("systemctl start cushion-check.timer\nsystemctl start cushion.timer"),
            "skipped failed",
        ),
        # They reach only the virtual GPU, the test's folder, and harmless programs.
        (block("$ sudo env -i build/bin/cushion map\nGPU 0: Cushion Virtual GPU"), "passed"),
        (block("$ CUSHION_VIRTUAL= cushion map\nGPU 0: Cushion Virtual GPU"), "passed"),
        (block("$ sudo cushion energy run --apply -- ./app\ncushion: GPU-... (a model)"), "passed"),
        (block(f"install -D app {outside}"), "passed"),
        (block("id\n/usr/bin/id\ncushion run -- id"), "failed failed failed"),
    ]


def main():
    wrong = 0
    with tempfile.TemporaryDirectory(prefix="cushion-test-") as folder:
        sandbox = Sandbox(Path(sys.argv[1]).resolve(), Path(folder))
        outside = Path(folder, "outside")
        for page, expected in cases(outside):
            with contextlib.redirect_stdout(io.StringIO()):
                results = " ".join(run_page("page", page, sandbox, set()))
            if results != expected or outside.exists():
                print(f"{page}\nExpected: {expected}\nGot: {results}")
                wrong += 1
    return wrong > 0


if __name__ == "__main__":
    sys.exit(main())
