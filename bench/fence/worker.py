"""Times stock PyTorch work on request: reads a name, and answers in milliseconds a step."""

import sys
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import nn

Step = Callable[[], object]
SAMPLE_SECONDS = 0.05


def transformer(layers: int, width: int, batch: int, length: int, weights: torch.dtype) -> Step:
    vocabulary = 32768
    layer = nn.TransformerEncoderLayer(
        width, width // 64, 4 * width, activation="gelu", batch_first=True, norm_first=True
    )
    model = nn.Sequential(
        nn.Embedding(vocabulary, width),
        nn.TransformerEncoder(layer, layers, enable_nested_tensor=False),
        nn.Linear(width, vocabulary),
    ).to("cuda", weights)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    tokens, labels = torch.randint(vocabulary, (2, batch, length), device="cuda")

    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16, enabled=weights != torch.bfloat16):
            loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), labels.flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def gemm(size: int, dtype: torch.dtype) -> Step:
    a, b = torch.randn(2, size, size, device="cuda", dtype=dtype)
    return lambda: a @ b


def convolution(batch: int, channels: int, side: int, dtype: torch.dtype) -> Step:
    layout = torch.channels_last
    images = torch.randn(batch, channels, side, side, device="cuda", dtype=dtype)
    filters = torch.randn(channels, channels, 3, 3, device="cuda", dtype=dtype)
    images, filters = images.to(memory_format=layout), filters.to(memory_format=layout)
    return lambda: nn.functional.conv2d(images, filters, padding=1)


def resnet() -> Step:
    from torchvision.models import resnet50

    model = resnet50().cuda().to(memory_format=torch.channels_last)
    images = torch.randn(128, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)

    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16):
            model(images).mean().backward()

    return step


def fft(batch: int, length: int) -> Step:
    signal = torch.randn(batch, length, device="cuda", dtype=torch.complex64)
    return lambda: torch.fft.fft(signal)


def sort(count: int) -> Step:
    keys = torch.randn(count, device="cuda")
    return partial(torch.sort, keys)


BUILDERS: dict[str, Callable[[], Step]] = {
    "transformer step, bf16": partial(transformer, 12, 1024, 16, 1024, torch.bfloat16),
    "transformer step, mixed": partial(transformer, 12, 1024, 16, 1024, torch.float32),
    "tiny transformer step": partial(transformer, 4, 256, 8, 128, torch.float32),
    "ResNet-50 step": resnet,
    "GEMM bf16 16384": partial(gemm, 16384, torch.bfloat16),
    "GEMM bf16 8192": partial(gemm, 8192, torch.bfloat16),
    "GEMM fp16 10000": partial(gemm, 10000, torch.float16),
    "GEMM fp32 10240": partial(gemm, 10240, torch.float32),
    "GEMM fp64 10240": partial(gemm, 10240, torch.float64),
    "convolution bf16": partial(convolution, 256, 256, 56, torch.bfloat16),
    "convolution tf32": partial(convolution, 128, 128, 112, torch.float32),
    "FFT 32768 x 4096": partial(fft, 32768, 4096),
    "FFT 2^27": partial(fft, 1, 1 << 27),
    "sort 2^27": partial(sort, 1 << 27),
}


def seconds_per_step(step: Step, repeats: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def main() -> None:
    print("\t".join(BUILDERS), flush=True)
    current = ""
    step: Step = list
    repeats = 1
    for line in sys.stdin:
        if line != current:
            current, step = line, list
            torch.cuda.empty_cache()
            torch.manual_seed(0)
            step = BUILDERS[line.strip()]()
            seconds_per_step(step, 2)
            repeats = max(2, round(SAMPLE_SECONDS / seconds_per_step(step, 1)))
        print(seconds_per_step(step, repeats) * 1000, flush=True)


if __name__ == "__main__":
    main()
