"""A `libcuda.so.1` of two sm_90 cards that run nothing, under Triton's real driver and launcher.

A process that has loaded it cannot reach a real GPU, so each use gets a process of its own.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import torch
from triton import knobs
from triton.backends import nvidia
from triton.backends.nvidia.driver import CudaDriver
from triton.runtime import driver

from shadowarray._backends import devices
from shadowarray._backends.triton.backend import TritonBackend
from shadowarray._backends.triton.cuda import Gpu
from shadowarray._backends.triton.geometry import GpuGeometry

# It includes NVIDIA's header, which Triton ships, so the compiler checks each signature.
_SOURCE = """
#include <cuda.h>
#include <string.h>
typedef int Watcher(int direct, CUfunction, unsigned *shape, CUstream, void **parameters);
Watcher *watcher;
CUresult cuLaunchKernel(CUfunction f, unsigned x, unsigned y, unsigned z, unsigned tx, unsigned ty, unsigned tz,
                        unsigned shared, CUstream stream, void **parameters, void **extra) {
    return watcher ? watcher(1, f, (unsigned[]){x, y, z, tx, ty, tz, shared, !!extra}, stream, parameters) : 0;
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction f, void **parameters, void **extra) {
    unsigned shape[] = {c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ,
                        c->sharedMemBytes, c->numAttrs + !!extra};
    return watcher ? watcher(0, f, shape, c->hStream, parameters) : 0;
}
#define GIVES(value) { *out = value; return 0; }
/* A card's context is its number and 1. */
long context, pushed;
CUresult cuCtxGetCurrent(CUcontext *out) GIVES((CUcontext)(pushed ? pushed : context))
CUresult cuCtxPushCurrent(CUcontext given) { pushed = (long)given; return 0; }
CUresult cuCtxPopCurrent(CUcontext *out) { *out = (CUcontext)pushed; pushed = 0; return 0; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device) GIVES((CUcontext)(device + 1L))
CUresult cuDeviceGet(CUdevice *out, int number) GIVES(number)
CUresult cuDeviceGetAttribute(int *out, CUdevice_attribute what, CUdevice device) GIVES(48 << 10)
CUresult cuFuncGetAttribute(int *out, CUfunction_attribute what, CUfunction f) GIVES(1024)
CUresult cuGetErrorString(CUresult error, const char **out) GIVES("refused by the stub")
CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name) GIVES((CUfunction)strdup(name))
CUresult cuModuleLoadData(CUmodule *out, const void *image) { *out = (CUmodule)1; return memcmp(image, "\\177ELF", 4); }
CUresult cuModuleUnload(CUmodule module) { return 0; }
"""
_WATCHER = ctypes.CFUNCTYPE(
    ctypes.c_int,
    ctypes.c_int,
    ctypes.c_void_p,
    ctypes.POINTER(ctypes.c_uint * 8),
    ctypes.c_void_p,
    ctypes.POINTER(ctypes.c_void_p),
)
STREAM = 0x7F12_3456_7800


class StubCuda:
    """Puts "cuda:1" on the stub, with the host's memory. `device` and `stream` are the current ones."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        file, headers = Path(self._folder.name, "libcuda.so.1"), Path(nvidia.__file__).with_name("include")
        command = [
            "cc",
            "-shared",
            "-fPIC",
            "-Wl,-soname,libcuda.so.1",
            f"-I{headers}",
            "-xc",
            "-",
            "-o",
            file,
        ]
        subprocess.run(command, input=_SOURCE, text=True, check=True)
        self._library = ctypes.CDLL(str(file))
        self._context, self._pushed = (
            ctypes.c_long.in_dll(self._library, each) for each in ("context", "pushed")
        )
        self.device, self.stream = 1, STREAM
        knobs.nvidia.libcuda_path = knobs.cache.dir = self._folder.name
        # What Triton asks PyTorch.
        torch.cuda.current_device = lambda: self.device
        torch.cuda.device = self._made_current
        torch.cuda.get_device_capability = lambda device: (9, 0)
        torch._C._cuda_getCurrentRawStream = lambda device: self.stream
        # Triton names functions of the driver that it never calls here.
        sys.setdlopenflags(os.RTLD_LAZY)
        driver.set_active(CudaDriver())
        self.backend = TritonBackend("cuda:1", torch.device("cpu"), Gpu(1), GpuGeometry())
        self.backend.streams.current = lambda: self.stream
        self.backend.streams.first = STREAM
        devices._opened["cuda:1"] = self.backend

    @property
    def device(self):
        return (self._pushed.value or self._context.value) - 1

    @device.setter
    def device(self, index):
        self._context.value = index + 1

    @contextmanager
    def _made_current(self, index):
        before, self.device = self.device, index
        try:
            yield
        finally:
            self.device = before

    def watch(self, watcher):
        """Have each launch call `watcher(is direct, function, shape, stream, parameters)`, for its error code."""
        self._watcher = _WATCHER(watcher)
        ctypes.c_void_p.in_dll(self._library, "watcher").value = ctypes.cast(
            self._watcher, ctypes.c_void_p
        ).value
