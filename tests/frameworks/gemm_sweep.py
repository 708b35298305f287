"""Odd-shaped products through cuBLAS and cuBLASLt, into outputs full of NaN, against float64.

Prints the SM count that the program sees, cuBLAS's SM count target, and how many were wrong.
"""

import ctypes
import itertools
import json
import random

import torch

TOLERANCES = {torch.float16: 2e-3, torch.bfloat16: 2e-2, torch.float32: 1e-4}


def shapes(count):
    draw = random.Random(1)
    for _ in range(count):
        # Aligned sizes reach the tensor core kernels; long inner ones reach split-K.
        unit = draw.choice([1, 8, 8, 64])
        m, n, k = (unit * max(1, int(2 ** draw.uniform(3, top)) // unit) for top in (13, 13, 14.5))
        yield m, n, k, draw.random() < 0.5, draw.random() < 0.5


def operand(rows, columns, transposed, dtype):
    if transposed:
        return torch.randn(columns, rows, device="cuda", dtype=dtype).T
    return torch.randn(rows, columns, device="cuda", dtype=dtype)


def is_right(shape, dtype, with_bias):
    m, n, k, transpose_a, transpose_b = shape
    a, b = operand(m, k, transpose_a, dtype), operand(k, n, transpose_b, dtype)
    out = torch.full((m, n), float("nan"), device="cuda", dtype=dtype)
    want = a.double() @ b.double()
    if with_bias:  # PyTorch sends this to cuBLASLt
        bias = torch.randn(n, device="cuda", dtype=dtype)
        torch.addmm(bias, a, b, out=out)
        want += bias.double()
    else:
        torch.mm(a, b, out=out)
    return bool((out.double() - want).abs().max() <= TOLERANCES[dtype] * want.abs().max())


def sm_count_target():
    target = ctypes.c_int()
    handle = ctypes.c_void_p(torch.cuda.current_blas_handle())
    assert ctypes.CDLL("libcublas.so.13").cublasGetSmCountTarget(handle, ctypes.byref(target)) == 0
    return target.value


if __name__ == "__main__":
    torch.manual_seed(0)
    products = list(itertools.product(shapes(110), TOLERANCES, (False, True)))
    wrong = [str(product) for product in products if not is_right(*product)]
    sm_count = torch.cuda.get_device_properties(0).multi_processor_count
    result = {"products": len(products), "wrong": wrong, "sm_count": sm_count}
    print(json.dumps({**result, "target": sm_count_target()}))
