"""Products that only a replay covers, and some in a graph. Prints a digest of the results."""

import hashlib

import torch

torch.manual_seed(0)
a, b = torch.randn(2, 2048, 2048, device="cuda", dtype=torch.bfloat16)
bias, one = a[0].clone(), torch.ones((), device="cuda")
a8, b8 = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn).T
square = a[:512, :512].double()


def products():
    return [
        torch._scaled_mm(a8, b8, one, one / 2, bias=bias, out_dtype=torch.bfloat16),
        torch._addmm_activation(bias, a, b, use_gelu=True),
        torch.addmm(a, a, b, beta=0.5),
        torch._int_mm((a * 30).to(torch.int8), (b * 30).to(torch.int8).T),
        torch.bmm(a.view(32, 512, 256), b.view(32, 256, 512)),
        a[:1] @ b,
    ]


results = [*products(), torch.linalg.inv(square), torch.linalg.qr(square).R]
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    results += products()
for _ in range(3):
    graph.replay()
digest = hashlib.sha256()
for result in results:
    digest.update(result.contiguous().view(torch.uint8).cpu().numpy().tobytes())
print(digest.hexdigest())
