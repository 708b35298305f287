"""Counts the instructions that closed-source kernels, copies and memsets execute on chosen SMs.

Nsight Compute gives only the largest count of any SM. So each range also has a marker that goes
round Cushion and runs a fixed, far larger number of instructions on each watched SM. What a range's
largest count exceeds an empty range's by is what the workload ran on the busiest watched SM.
"""

import contextlib
import ctypes

import cupy as cp
import torch

MARKER = r"""
extern "C" __global__ void marker(const int *watched, int *visits, int rounds)
{
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    if (threadIdx.x == 0)
        atomicAdd(&visits[sm], 1);
    unsigned x = threadIdx.x;
    for (int i = watched[sm] ? rounds : rounds / 100; i > 0; i--)
        asm volatile("mad.lo.u32 %0, %0, %0, %0;" : "+r"(x));
    if (x == 0x12345)
        visits[sm] = -1;
}
"""
ROUNDS = 10_000_000
MOST_OF_AN_SM = 200 * 1024  # bytes of shared memory, so that each SM gets one block


def parse_sms(text):
    ranges = (part.split("-") for part in text.split(","))
    return [sm for ends in ranges for sm in range(int(ends[0]), int(ends[-1]) + 1)]


def unhooked_launch():
    system_dlsym = ctypes.CDLL("libc.so.6").dlsym
    system_dlsym.argtypes = [ctypes.c_void_p, ctypes.c_char_p]
    system_dlsym.restype = ctypes.c_void_p
    pointer, number = ctypes.c_void_p, ctypes.c_uint
    signature = ctypes.CFUNCTYPE(ctypes.c_int, pointer, *[number] * 7, pointer, pointer, pointer)
    return signature(system_dlsym(ctypes.CDLL("libcuda.so.1")._handle, b"cuLaunchKernel"))


class Watch:
    def __init__(self, sms):
        self.sm_count = torch.cuda.get_device_properties(0).multi_processor_count
        watched = torch.zeros(self.sm_count, dtype=torch.int32)
        watched[parse_sms(sms)] = 1
        self.watched = watched.cuda()
        self.kernel = cp.RawKernel(MARKER, "marker")
        self.kernel.max_dynamic_shared_size_bytes = MOST_OF_AN_SM
        self.launch = unhooked_launch()
        self.mark(torch.zeros_like(self.watched))  # the first launch also loads it

    def mark(self, visits):
        values = [ctypes.c_uint64(v) for v in (self.watched.data_ptr(), visits.data_ptr(), ROUNDS)]
        arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, values))
        torch.cuda.synchronize()
        shape = (self.sm_count, 1, 1, 1024, 1, 1, MOST_OF_AN_SM)
        assert self.launch(self.kernel.kernel.ptr, *shape, None, arguments, None) == 0
        torch.cuda.synchronize()

    @contextlib.contextmanager
    def range(self):
        visits = torch.zeros_like(self.watched)
        torch.cuda.synchronize()
        with torch.cuda.profiler.profile():
            yield
            self.mark(visits)
        assert bool((visits == 1).all()), "the marker did not run once on every SM"
