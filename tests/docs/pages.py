"""Finds the commands that a Markdown page shows.

A fenced block holds commands if it is marked sh, bash or console, or is unmarked and starts with a
word that could name a program. Mark any other block `text`. If its commands start with "$ ", the
other lines are their output. In prose, code is a command if it starts with one of `programs`.
"""

import re
import subprocess
from dataclasses import dataclass, field

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
STARTS_WITH_PROGRAM = re.compile(r"(\$ |(\w+=\S* +)*[\w./~-]+( (?!=)|$))")
SETS_UP_SHELL = re.compile(r"(export|cd) |\w+=\S*$")


@dataclass
class Example:
    line: int
    command: str
    in_prose: bool = False  # where it may leave out its operands
    set_up: str = ""  # the earlier lines of its block that change the shell
    output: list[str] = field(default_factory=list)


def is_whole(command):
    syntax = subprocess.run(["bash", "-n", "-c", command], capture_output=True, text=True)
    return not command.endswith("\\") and "end of file" not in syntax.stderr


def in_block(language, body, first_line):
    lines = [(first_line + i, line) for i, line in enumerate(body.splitlines()) if line.strip()]
    lines = [(number, line) for number, line in lines if not line.lstrip().startswith("#")]
    if not lines or language not in ("", "sh", "bash", "console"):
        return []
    if not language and not STARTS_WITH_PROGRAM.match(lines[0][1].strip()):
        return []
    has_prompts = lines[0][1].lstrip().startswith("$ ")
    examples, set_up = [], ""
    for number, line in lines:
        command = line.strip().removeprefix("$ ")
        if examples and not is_whole(examples[-1].command):
            examples[-1].command += "\n" + command
        elif has_prompts and not line.lstrip().startswith("$ "):
            examples[-1].output.append(line)
        else:
            examples.append(Example(number, re.sub(r" +# .*", "", command), set_up=set_up))
            if SETS_UP_SHELL.match(examples[-1].command):
                set_up += examples[-1].command + "\n"
    return examples


def find_examples(text, programs):
    """Those of the blocks come first, since the prose may speak of what they leave behind."""
    examples = []
    for block in FENCED.finditer(text):
        examples += in_block(*block.groups(), text.count("\n", 0, block.start()) + 2)
    prose = FENCED.sub(lambda block: "\n" * block[0].count("\n"), text)
    for span in re.finditer(r"`([^`]+)`", prose):
        words = span[1].replace("\\|", "|").split()
        if words and words[0] in programs and (len(words) > 1 or "/" in words[0]):
            line = prose.count("\n", 0, span.start()) + 1
            examples.append(Example(line, " ".join(words), in_prose=True))
    return examples
