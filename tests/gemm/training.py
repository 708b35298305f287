"""Stock PyTorch training in deterministic mode. It goes on from its checkpoint if there is one.

training.py CHECKPOINT SECONDS: a fresh start is slowed down to take at least that long.
"""

import hashlib
import os
import sys
import time
from pathlib import Path

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

STEPS, CHECKPOINT_STEP = 200, 3
WORDS, WIDTH = 4096, 512


def main(checkpoint, seconds):
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, dropout=0, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(WORDS, WIDTH), nn.TransformerEncoder(layer, 2), nn.Linear(WIDTH, WORDS)
    ).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    first = CHECKPOINT_STEP if checkpoint.exists() else 0
    if first:
        model.load_state_dict(torch.load(checkpoint))
    for step in range(first, STEPS):
        if step == CHECKPOINT_STEP and not first:
            torch.save(model.state_dict(), checkpoint)
        torch.manual_seed(step)
        tokens = torch.randint(WORDS, (16, 256), device="cuda")
        with torch.autocast("cuda", torch.bfloat16), sdpa_kernel(SDPBackend.MATH):
            logits = model(tokens).flatten(0, 1)
            loss = nn.functional.cross_entropy(logits, tokens.roll(1, 1).flatten())
        if step == 0:
            print(f"first products at {time.time()}", file=sys.stderr)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        time.sleep(0 if first else seconds / STEPS)
    weights = nn.utils.parameters_to_vector(model.parameters()).detach().cpu()
    print(hashlib.sha256(weights.numpy().tobytes()).hexdigest())


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
