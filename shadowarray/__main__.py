"""`python -m shadowarray`: the runner, or with no program, the demo."""

import sys

from shadowarray._runner import command


def _demo() -> int:
    from shadowarray import _demo

    return _demo.run()


def main() -> int:
    """The `shadowarray` command."""
    return command.main(sys.argv[1:], _demo)


if __name__ == "__main__":
    sys.exit(main())
