"""Stock framework code, each piece checked against the CPU or another implementation.

workloads.py [--watch SMS] [NAME...] runs them, all by default. With --watch, each is one profiler
range; see sm_watch.py.
"""

import argparse
import contextlib
import copy
import os
import sys
import tempfile
import traceback

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import numpy as np
import torch
import triton
import triton.language as tl
from torch import nn

WORKLOADS = {}


def workload(function):
    WORKLOADS[function.__name__] = function
    return function


def assert_close(got, want, tolerance=1e-3):
    got, want = (torch.as_tensor(x).detach().cpu().double() for x in (got, want))
    error = float((got - want).norm() / want.norm())
    assert error < tolerance, f"relative error {error}"


def gradients(model, batch):
    model.zero_grad()
    model(batch).square().mean().backward()
    return torch.cat([p.grad.flatten() for p in model.parameters()])


def assert_same_gradients(model, batch, wrap=lambda m: m, tolerance=1e-3):
    want = gradients(copy.deepcopy(model).double(), batch.double())
    assert_close(gradients(wrap(model.cuda()), batch.cuda()), want, tolerance)


def perceptron():
    return nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 64))


@workload
def eager():
    x = torch.randn(1 << 21)
    y = x.cuda()
    assert torch.equal(y.sort().values.cpu(), x.sort().values)
    assert_close(y.clone().abs().cumsum(0), x.double().abs().cumsum(0))
    assert_close(torch.view_as_real(torch.fft.rfft(y)), torch.view_as_real(torch.fft.rfft(x)))
    assert_close(y.topk(100).values, x.topk(100).values)


@workload
def autograd():
    layer = nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, batch_first=True, norm_first=True)
    assert_same_gradients(layer, torch.randn(8, 128, 256))


@workload
def compiled():
    assert_same_gradients(perceptron(), torch.randn(1024, 256), torch.compile)


@workload
def graphs():
    model = perceptron()
    on_gpu = copy.deepcopy(model).cuda()
    batch = torch.zeros(2048, 256, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        on_gpu(batch)
        with torch.cuda.graph(graph):
            out = on_gpu(batch.clone()).sum(0)
        for _ in range(3):
            fresh = torch.randn(2048, 256)
            batch.copy_(fresh)
            graph.replay()
            assert_close(out, model(fresh).sum(0))


@workload
def cudnn():
    model = nn.Sequential(
        nn.Conv2d(16, 64, 3), nn.BatchNorm2d(64), nn.Tanh(), nn.Conv2d(64, 64, 3, stride=2)
    )
    assert_same_gradients(model, torch.randn(16, 16, 56, 56), tolerance=1e-2)


@workload
def resnet():
    """Large enough that cuDNN picks clusters of 8."""
    from torchvision.models import resnet50

    model = resnet50().to("cuda", memory_format=torch.channels_last).eval()
    images = torch.randn(64, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)
    with torch.backends.cudnn.flags(enabled=False):
        want = gradients(model, images)
    assert_close(gradients(model, images), want, 2e-2)
    with torch.autocast("cuda", torch.bfloat16):
        assert_close(gradients(model, images), want, 1e-1)


@workload
def attention():
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def attend(q):
        q = q.clone().requires_grad_()
        nn.functional.scaled_dot_product_attention(
            q, q, q, is_causal=True
        ).square().sum().backward()
        return q.grad

    q = torch.randn(4, 16, 512, 64).bfloat16()
    want = attend(q.float())
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION):
        with sdpa_kernel(backend):
            assert_close(attend(q.cuda()), want, 3e-2)


@workload
def nccl():
    import torch.distributed as dist

    with tempfile.TemporaryDirectory() as folder:
        os.environ["NCCL_SOCKET_IFNAME"] = "lo"
        dist.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        x = torch.randn(1 << 22)
        y, gathered = x.cuda(), torch.empty(1 << 22, device="cuda")
        dist.all_reduce(y, dist.ReduceOp.AVG)
        dist.all_gather_into_tensor(gathered, y)
        assert torch.equal(gathered.cpu(), x)
        assert_same_gradients(
            perceptron(), torch.randn(512, 256), nn.parallel.DistributedDataParallel
        )
        dist.destroy_process_group()


@workload
def data_loader():
    data = torch.randn(512, 1 << 14)
    total = torch.zeros(1 << 14, device="cuda")
    for batch in torch.utils.data.DataLoader(data, 64, num_workers=2, pin_memory=True):
        total += batch.cuda(non_blocking=True).sum(0)
    assert_close(total, data.sum(0))


@triton.jit
def add_kernel(x, y, out, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(x + at) + tl.load(y + at))


@workload
def triton_kernel():
    x, y = torch.randn(2, 1 << 22)
    out = torch.empty(1 << 22, device="cuda")
    add_kernel[(4096,)](x.cuda(), y.cuda(), out, 1024)
    assert torch.equal(out.cpu(), x + y)


@workload
def cupy():
    import cupy as cp

    a = np.random.default_rng(0).standard_normal((1000, 1000))
    on_gpu = cp.asarray(a)
    assert_close(cp.sort((on_gpu @ on_gpu.T).ravel()).get(), np.sort((a @ a.T).ravel()), 1e-12)
    assert_close(cp.linalg.solve(on_gpu, on_gpu.sum(1)).get(), np.ones(1000), 1e-8)
    assert_close(cp.abs(cp.fft.fft2(on_gpu)).get(), np.abs(np.fft.fft2(a)), 1e-12)


@workload
def jax():
    import jax
    import jax.numpy as jnp

    def step(w, x):
        for _ in range(4):
            w = w - 0.1 * jax.grad(lambda v: jnp.tanh(x @ v).var())(w)
        return jax.lax.fori_loop(0, 3, lambda _, v: jnp.sort(v, 0) + 1, w)

    w, x = np.random.default_rng(0).standard_normal((2, 512, 512), np.float32) / 20
    assert jax.default_backend() == "gpu"
    want = jax.jit(step)(*jax.device_put((w, x), jax.devices("cpu")[0]))
    for _ in range(3):
        assert_close(np.array(jax.jit(step)(w, x)), np.array(want))


def small_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=1024,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        eos_token_id=None,
    )
    return LlamaForCausalLM(config)


@workload
def hugging_face_training():
    def losses(model, tokens):
        optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
        for _ in range(5):
            optimizer.zero_grad()
            loss = model(input_ids=tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            yield loss.item()

    model, tokens = small_llama(), torch.randint(1024, (8, 128))
    got = list(losses(copy.deepcopy(model).cuda(), tokens.cuda()))
    assert_close(got, list(losses(model, tokens)))
    assert got[-1] < got[0]


@workload
def hugging_face_generation():
    """A near tie may choose another token, so the CPU scores the tokens that the GPU chose."""
    model, prompt = small_llama().eval(), torch.randint(1024, (4, 16))
    on_gpu = copy.deepcopy(model).cuda()
    made = on_gpu.generate(
        prompt.cuda(), max_new_tokens=32, output_logits=True, return_dict_in_generate=True
    )
    with torch.no_grad():
        want = model(made.sequences.cpu()).logits[:, 15:-1]
    assert_close(torch.stack(made.logits, 1), want)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--watch")
    parser.add_argument("names", nargs="*", default=list(WORKLOADS))
    arguments = parser.parse_args()
    watching = contextlib.nullcontext
    if arguments.watch:
        # A helper process that starts CUDA waits for the profiler's range to end.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        import sm_watch

        watching = sm_watch.Watch(arguments.watch).range
        with watching():
            pass
    failures = 0
    for name in arguments.names:
        torch.manual_seed(0)
        try:
            if name == "jax" and arguments.watch:
                jax()  # XLA's autotuner fails inside a profiler range
            with watching():
                WORKLOADS[name]()
            print(f"{name}: right", flush=True)
        except Exception:
            traceback.print_exc(limit=-3)
            print(f"{name}: failed", flush=True)
            failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main())
