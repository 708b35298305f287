"""Turns a command as the manual shows it into ones that can run here."""

import itertools
import re

OPTIONAL = r" \[([^][]|\[[^][]*\])*\]"  # in a synopsis

# In this order. A new placeholder needs a row, unless any word will do for it.
REPLACEMENTS = [
    (OPTIONAL, ""),
    (r" ?\.\.\.(?= |$)", ""),
    (r"(?<=--evidence )FILE", "evidence.json"),
    (r"(?<=--verify )MODE", "all"),
    (r"(?<=--fence )MODE", "handoff"),
    (r"(?<=--link )NAME", "ethernet"),
    (r"(?<=--virtual-card )SPEC", "gtx980"),
    (r"(?<=--size )N\b", "10000"),
    (r"(?<=bench/run )NAME", "vgpu"),
    (r"\bFILE\.ptx", "kernels.ptx"),
    (r"\bLIST\b", "3,7-9"),
    (r"\bN\b", "2"),
    (r"\bPROGRAM\b", "./app"),
    (r"\bSPEC\b", "sm=7,unit=fp32,bit=22"),
    (r"\bTRACE\b", "app.json"),
    # Shorter runs, in the same units.
    (r"(?<=--runs[ =])\d+", "4"),
    (r"(?<=--time[ =])\d+", "0.003"),
    # Nothing outside the test's folder is read, written or run.
    (r"(?<![^\s=>:\"'])/(?!dev/)(?=\w)", "$DESTDIR/"),
]


def names_in(words):
    return list(itertools.takewhile(re.compile(r"[a-z][-a-z]*").fullmatch, words))


def add_operands(command, help_of):
    """Gives a command of cushion's the placeholders that its help says it lacks."""
    words = re.sub(OPTIONAL, "", command).split()
    names = names_in(words)
    text = help_of(names)
    arguments = dict(re.findall(r"(--[-a-z]+)=(\S+)", text))
    if words[-1] in arguments:
        words.append(arguments[words[-1]])
    has_operand = any(
        not word.startswith("-") and before not in arguments
        for before, word in itertools.pairwise(words[len(names) - 1 :])
    )
    needed = re.match(r"Usage: .* (PROGRAM|TRACE)", re.sub(OPTIONAL, "", text))
    return " ".join([*words, needed[1]] if needed and not has_operand else words)


def finish_phrase(phrase, help_of):
    """Prose may name a command, or stop after the option that it is about."""
    words = phrase.split()
    if words[0] == "nvcc" and ".cu" not in phrase:
        return f"{phrase} --dryrun app.cu"
    if words[0] != "cushion":
        return phrase
    if names_in(words) == words:
        return f"{phrase} --help | grep -E '^(Usage|  or):.*\\b{words[-1]}\\b'"
    return add_operands(phrase, help_of)


def runnable_forms(example, help_of):
    """One for each way to choose among words such as add|remove."""
    parts = re.split(r"(?<= )([-a-z]+(?:\|[-a-z]+)+)(?= |$)", example.command)
    choices = (part.split("|") if i % 2 else [part] for i, part in enumerate(parts))
    for command in map("".join, itertools.product(*choices)):
        if example.in_prose:
            command = finish_phrase(command, help_of)
        elif "[OPTION...]" in command:
            command = add_operands(command.replace("energy plan", "energy plan --size N"), help_of)
        command = example.set_up + command
        for pattern, replacement in REPLACEMENTS:
            command = re.sub(pattern, replacement, command)
        yield command


def pattern_of(shown):
    """For a line of output. Numbers, paths and blanks may differ, and ... stands for anything."""
    loose = {r"\.\.\.": ".*", r"(?<!\S)/\S+": r"\S+", r"\d[\d.]*": r"[\d.]+", r"\s+": r"\s*"}
    parts = re.split("(" + "|".join(loose) + ")", shown.strip())
    return "".join(
        next(new for old, new in loose.items() if re.fullmatch(old, part))
        if i % 2
        else re.escape(part)
        for i, part in enumerate(parts)
    )
