"""Adds up the JSON of several campaigns on stdin, by unit and outcome."""

import json
import sys
from collections import Counter

OUTCOMES = ["masked", "repaired", "detected", "crashed", "hung", "silently_wrong"]

counts: Counter[tuple[str, str]] = Counter()
text = sys.stdin.read().strip()
while text:
    campaign, end = json.JSONDecoder().raw_decode(text)
    text = text[end:].strip()
    for unit, tally in campaign["units"].items():
        for outcome in OUTCOMES:
            counts[unit, outcome] += tally["outcomes"][outcome]["count"]

units = sorted({unit for unit, _ in counts})
print(f"{'unit':10}", *(f"{outcome:>14}" for outcome in OUTCOMES))
for unit in units:
    print(f"{unit:10}", *(f"{counts[unit, outcome]:14}" for outcome in OUTCOMES))
print(f"{'all':10}", *(f"{sum(counts[u, outcome] for u in units):14}" for outcome in OUTCOMES))
