"""run.py BUILD [PAGE...]: runs every command in those pages, by default README.md and docs/*.md.

A page's commands share a folder and a fault map. Each must succeed, and print the output that is
shown with it. The results have cmocka's form, so that they are counted with the other tests'.
"""

import re
import sys
import tempfile
from pathlib import Path

from commands import pattern_of, runnable_forms
from pages import find_examples
from sandbox import SOURCE, Sandbox


def settings_for(command, page):
    settings = {}
    if gpu := re.search(r"--gpu[ =](\d+)", command):
        settings["CUSHION_VIRTUAL_GPUS"] = str(int(gpu[1]) + 1)
    if "cushion energy" in command:
        settings["CUSHION_VIRTUAL_CARD"] = "gtx980"
    if "cushion run --virtual" not in page:  # such a page must give the flag itself
        settings["NVCC_APPEND_FLAGS"] = "-cudart shared"
    return settings


def statuses_for(command):
    """An injected fault may be found."""
    if "--inject" not in command:
        return [0]
    return [0, 1] if "cushion check" in command else [0, 75]


def complaint_about(example, page, sandbox):
    def help_of(names):
        return sandbox.run(" ".join([*names, "--help"]))[1]

    for command in runnable_forms(example, help_of):
        settings = settings_for(command, page)
        if re.search(r"cushion energy (plan|run) (?!--help)", f"{command} "):
            sandbox.run("cushion energy profile --apply", **settings)  # unless the page has
        status, output = sandbox.run(command, **settings)
        missing = [line for line in example.output if not re.search(pattern_of(line), output)]
        if status not in statuses_for(command):
            return f"$ {command}\n{output[-4000:]}It ended with status {status}."
        if missing:
            return f"$ {command}\n{output[-4000:]}It did not print: {missing[0]}"
    return None


def run_page(name, page, sandbox, phrases_seen):
    """Yields the result of each example."""
    sandbox.reset()
    for example in find_examples(page, sandbox.programs()):
        if example.in_prose and example.command in phrases_seen:
            continue
        phrases_seen.add(example.command)
        title = f"{name}:{example.line}: {example.command.splitlines()[0]}"
        print(f"[ RUN      ] {title}", flush=True)
        complaint = complaint_about(example, page, sandbox)
        reason = sandbox.take_skip()
        if complaint:
            print(f"{complaint}\n[  FAILED  ] {title}", flush=True)
        else:
            print(f"[  SKIPPED ] {title}: {reason}" if reason else f"[       OK ] {title}")
        yield "failed" if complaint else "skipped" if reason else "passed"


def main():
    pages = [*map(Path, sys.argv[2:])] or [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
    results, phrases_seen = [], set()
    with tempfile.TemporaryDirectory(prefix="cushion-test-") as folder:
        sandbox = Sandbox(Path(sys.argv[1]).resolve(), Path(folder))
        for page in pages:
            results += run_page(page.name, page.read_text(), sandbox, phrases_seen)
    print(", ".join(f"{results.count(kind)} {kind}" for kind in ("passed", "failed", "skipped")))
    return "failed" in results or not results


if __name__ == "__main__":
    sys.exit(main())
