"""Print pip constraints that hold each dependency at the oldest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path


def floors() -> dict[str, str]:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["dask"]
    return dict(re.findall(r"^([\w-]+)(?:\[.*\])?>=([\d.]+)$", "\n".join(requirements), re.MULTILINE))


if __name__ == "__main__":
    print(*(f"{name}=={version}" for name, version in floors().items()), sep="\n")
