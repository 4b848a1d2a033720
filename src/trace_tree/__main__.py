"""Draw a JSONL log as a tree: by session, or nested if given --parent-key."""

import sys
from collections.abc import Sequence

import runlane
from runlane.cli import tree
from runlane.cli.main import Parser, as_program


def main(argv: Sequence[str]) -> None:
    parser = Parser("trace-tree", description=__doc__)
    parser.add_argument("--version", action="version", version=f"trace-tree (runlane {runlane.__version__})")
    tree.configure(parser)
    parser.set_defaults(all=True, max_depth=100)
    args = parser.parse_intermixed_args(argv)
    args.flat |= args.parent_key is None
    tree.run(args)


def run() -> None:
    sys.exit(as_program(main))


if __name__ == "__main__":
    run()
