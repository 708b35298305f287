"""PyTorch work on request, spoken to as programs.cu is. PROFILE=cuda or all runs torch.profiler."""

import contextlib
import ctypes
import os
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile

sys.path.append(str(Path(__file__).parent.parent / "fence"))
from worker import Step, transformer

LAUNCHES = 2000
ACTIVITIES = {
    "cuda": [ProfilerActivity.CUDA],
    "all": [ProfilerActivity.CPU, ProfilerActivity.CUDA],
}


def training() -> Step:
    """A batch goes up, and its loss comes back."""
    step = transformer(4, 1024, 16, 1024, torch.bfloat16)
    batch = torch.zeros(2, 16, 1024, dtype=torch.int64).pin_memory()
    return lambda: (batch.cuda(non_blocking=True), step(), torch.ones(1, device="cuda").item())


def inference(layers: int = 4, width: int = 1024, tokens: int = 8, prompt: int = 256) -> Step:
    """Greedy decoding with a key-value cache. The host reads each token, and sends it back."""
    heads, vocabulary = width // 64, 32768

    def weight(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device="cuda", dtype=torch.bfloat16) / width**0.5

    embedding = weight(vocabulary, width)
    shapes = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
    blocks = [[weight(*shape) for shape in shapes] for _ in range(layers)]
    past = weight(layers, 2, 1, heads, prompt + tokens, 64)
    f = nn.functional

    def decode() -> None:
        token = 0
        for end in range(prompt + 1, prompt + tokens + 1):
            x = embedding[torch.tensor([token], device="cuda")]
            for (mix, out, up, down), kept in zip(blocks, past, strict=True):
                mixed = f.linear(f.layer_norm(x, [width]), mix).view(3, 1, heads, 1, 64)
                kept[..., end - 1 : end, :] = mixed[1:]
                keys, values = kept[..., :end, :]
                seen = (mixed[0] @ keys.mT / 8).softmax(-1) @ values
                x = x + f.linear(seen.view(1, width), out)
                x = x + f.linear(f.gelu(f.linear(f.layer_norm(x, [width]), up)), down)
            token = int(f.linear(x, embedding).argmax())

    return decode


def launches() -> Step:
    number = torch.zeros(1, device="cuda")
    return lambda: [number.neg_() for _ in range(LAUNCHES)]


BUILDERS: dict[str, Callable[[], Step]] = {
    "training": training,
    "inference": inference,
    "large-step": partial(transformer, 12, 1024, 16, 1024, torch.bfloat16),
    "tiny-step": partial(transformer, 4, 256, 8, 128, torch.float32),
    "launches": launches,
}


@cache
def built(name: str) -> Step:
    step = BUILDERS[name]()
    step()
    return step


def main() -> None:
    torch.zeros(1, device="cuda")
    print("\t".join(BUILDERS), flush=True)
    for line in sys.stdin:
        name, *words = line.split()
        settings = dict(word.split("=") for word in words)
        activities = ACTIVITIES.get(settings.pop("PROFILE", ""))
        step = built(name)
        os.environ.update(settings)
        if settings and ctypes.CDLL(None).cushion_link_reload() != 0:
            sys.exit("no such link")
        with profile(activities=activities) if activities else contextlib.nullcontext():
            if activities:
                step()  # the profiler's own start is not its cost per step
                torch.cuda.synchronize()
            start = time.monotonic_ns()
            torch.cuda.synchronize()
            step()
            torch.cuda.synchronize()
            end = time.monotonic_ns()
        print(start, end, "-", flush=True)


if __name__ == "__main__":
    main()
