"""Run a command again, and answer its model requests from a recorded run. Its own code and tools run for real."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, launch
from runlane.model.errors import RunlaneError

EXAMPLES = (
    "runlane replay runs/nightly -- python agent.py",
    "runlane replay runs/nightly --live -- python agent.py",
    "runlane replay runs/nightly -- python -m pdb agent.py",
)


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s LOGS... [options] -- COMMAND..."
    help = "the folder that `runlane run` wrote, or its files"
    arguments.completes_files(parser.add_argument("logs", nargs="*", metavar="LOGS", help=help))
    live = parser.add_mutually_exclusive_group().add_argument
    live("--live", action="store_true", help="send each request that has no successful recorded equal")
    live("--live-from", metavar="N", type=arguments.whole_number, help="send every request from the N-th on")
    help = "text that may differ between equal requests, such as a time"
    parser.add_argument("--ignore", action="append", default=[], metavar="REGEX", help=help)
    help = "pass though the program makes only some of the recorded requests"
    parser.add_argument("--allow-fewer", action="store_true", help=help)
    launch.add_flags(parser)


def run(args: Namespace) -> int:
    from runlane.capturing.settings import Replay

    if not (args.logs and args.command):
        hint = "runlane replay LOGS -- COMMAND; a command is never taken from a log"
        raise RunlaneError(f"no {'command' if args.logs else 'logs'} to replay", hint=hint)
    replay = Replay(args.live, args.live_from, args.ignore, args.allow_fewer)
    return launch.launch(args, args.command, logs=args.logs, replay=replay)
