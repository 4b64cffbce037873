"""Lists the packages, and builds the native core where that is possible. Everything else is in pyproject.toml."""

from glob import glob

import numpy
from setuptools import Extension, find_packages, setup

core = Extension(
    "shadowarray._core._native",
    sorted(glob("shadowarray/_core/native/*.c")),
    depends=["shadowarray/_core/native/core.h"],
    include_dirs=[numpy.get_include()],
    extra_compile_args=[
        "-std=gnu11",
        "-O3",
        "-fno-strict-aliasing",
        "-ffp-contract=off",
        "-fvisibility=hidden",
    ],
    optional=True,
)
setup(packages=[*find_packages(include=["shadowarray*"]), "shadowarray.triton_kernels"], ext_modules=[core])
