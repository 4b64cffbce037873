"""Lists the packages, and builds the native core and some kernels if it can. The rest is in pyproject.toml."""

import os
import subprocess
import sys
from glob import glob

import numpy
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext


class BuildCoreAndKernels(build_ext):
    def run(self):
        super().run()
        folder = os.curdir if self.inplace else self.build_lib
        # The core is optional, and so are the kernels that it runs step by step. They need only be compiled later.
        command, environment = (
            [sys.executable, "-B", "-m", "shadowarray._prebuild"],
            os.environ | {"PYTHONSAFEPATH": ""},
        )
        subprocess.run(command, cwd=folder, env=environment, check=False)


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
setup(
    packages=[*find_packages(include=["shadowarray*"]), "shadowarray.triton_kernels"],
    ext_modules=[core],
    cmdclass={"build_ext": BuildCoreAndKernels},
)
