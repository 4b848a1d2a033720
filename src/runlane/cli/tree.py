"""Sessions and their nested steps. A selected row keeps its ancestors; a session's totals are always its whole."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console

EXAMPLES = ("runlane tree runs/", "runlane tree runs/ --errors --show-args")


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser)
    add_drawing_flags(parser)
    parser.add_argument("--all", action="store_true", help="show every row, folding none")
    parser.add_argument("--full", action="store_true", help="do not cut long values")
    parser.add_argument("--flat", action="store_true", help="group by session only, ignoring parents")
    arguments.add_reading(parser)


def add_drawing_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--max-depth", type=arguments.whole_number, metavar="N", help="show N levels under a session")
    parser.add_argument("--no-timing", dest="timing", action="store_false", help="leave out times and durations")
    parser.add_argument("--show-args", action="store_true", help="show every step's arguments, not only a failed one's")
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")


def run(args: Namespace) -> None:
    options = {name: getattr(args, name) for name in ("flat", "max_depth", "timing", "show_args", "all", "full")}
    console.emit(arguments.open_trace(args).tree(**options), args)
