"""`triton_kernels/` is at the top of the repository, and is installed inside our package."""

import os
import subprocess
import sys
from pathlib import Path

from tests.runner.support import ROOT, output_of, write

KERNELS = Path(ROOT, "triton_kernels")


def test_a_build_has_the_device_functions_inside_our_package_alone(tmp_path):
    build = ["setup.py", "-q", "build_py", "--build-lib", tmp_path]
    subprocess.run([sys.executable, *build], cwd=ROOT, check=True, capture_output=True)
    assert [path.name for path in tmp_path.iterdir()] == ["shadowarray"]
    installed = tmp_path / "shadowarray/triton_kernels"
    assert {path.name for path in installed.iterdir()} == {path.name for path in KERNELS.glob("*.py")}
    where = "import shadowarray.triton_kernels as kernels; print(*kernels.__path__)"
    unbuilt = os.environ | {"SHADOWARRAY_CORE": "python"}
    assert (
        subprocess.check_output([sys.executable, "-c", where], cwd=tmp_path, text=True, env=unbuilt)
        == f"{installed}\n"
    )


def test_a_checkout_finds_them_and_the_runner_does_not_take_them_for_the_user_s(tmp_path):
    program = "import shadowarray.triton_kernels.lanes as m; print(m.__file__, type(m.__loader__).__name__)"
    write(tmp_path, {"main.py": program})
    assert output_of(tmp_path, "main.py") == f"{KERNELS.resolve() / 'lanes.py'} SourceFileLoader\n"
