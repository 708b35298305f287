"""Trains a small transformer in a CUDA graph, to make many products of real training quickly."""

import sys

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

WORDS, WIDTH, BATCH, LENGTH = 512, 256, 8, 64


def main(steps: int) -> None:
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(WORDS, WIDTH), nn.TransformerEncoder(layer, 2), nn.Linear(WIDTH, WORDS)
    ).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4, capturable=True, fused=True)
    tokens = torch.randint(WORDS, (BATCH, LENGTH), device="cuda")

    def step() -> torch.Tensor:
        # Each word's answer depends on its whole line, so attention has something to learn.
        answers = torch.maximum(tokens, tokens.sum(1, keepdim=True) // LENGTH)
        optimizer.zero_grad()
        with (
            torch.autocast("cuda", torch.bfloat16, cache_enabled=False),
            sdpa_kernel(SDPBackend.MATH),
        ):
            loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), answers.flatten())
        loss.backward()
        optimizer.step()
        return loss.detach()

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        warm_up = [step().item() for _ in range(3)]
    with torch.cuda.graph(graph, stream=stream):
        loss = step()
    for _ in range(steps):
        tokens.random_(WORDS)
        graph.replay()
    print(f"  the loss went from {warm_up[0]:.3f} to {loss.item():.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
