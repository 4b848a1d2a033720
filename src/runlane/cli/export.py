"""The selected rows for another tool, with secrets masked: Perfetto, OpenTelemetry, Parquet or a spreadsheet."""

import sys
from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console
from runlane.exports.targets import TARGETS
from runlane.model import figures, jsontext
from runlane.model.errors import RunlaneError
from runlane.views.style import is_terminal

EXAMPLES = (
    "runlane export runs/ --to perfetto -o trace.json",
    "runlane export runs/ --to otlp --endpoint http://localhost:4318",
    "runlane export runs/ -o steps.parquet",
    "runlane export runs/ --errors --to csv > errors.csv",
)


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    parser.add_argument("--to", choices=TARGETS, help="the format; a FILE that ends in .parquet or .csv implies it")
    arguments.add_output(parser, "with -o or when sending, print what was done as JSON")
    help = "send otlp to this collector, with the headers in OTEL_EXPORTER_OTLP_HEADERS"
    parser.add_argument("--endpoint", metavar="URL", help=help)
    parser.add_argument("--send", action="store_true", help="send otlp to the address in OTEL_EXPORTER_OTLP_ENDPOINT")
    help = "how to send; protobuf needs the otel extra, and is the default where that is installed"
    parser.add_argument("--protocol", choices=("http/protobuf", "http/json"), help=help)
    parser.add_argument("--no-mask", dest="mask", action="store_false", help="leave secrets in")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    send = args.send or args.endpoint is not None
    to, to_stdout = args.to or ("otlp" if send else _implied(args)), not args.output and not send
    if to_stdout and to == "parquet" and is_terminal(sys.stdout):
        raise RunlaneError("Parquet is not text", hint="write it to a file with -o steps.parquet")
    target = console.target(args, is_json=True) if args.output or to_stdout else None
    trace = arguments.open_trace(args)
    secrets = trace.export(to, target, endpoint=args.endpoint, mask=args.mask, send=send, protocol=args.protocol)
    if secrets:
        console.notify(f"masked {figures.count(secrets, 'secret')}")
    if args.json and not to_stdout:
        print(jsontext.encode({"to": to, "sent": send, "secrets_masked": secrets}).decode())
    elif send:
        console.notify("the collector accepted every span")


def _implied(args: Namespace) -> str:
    for to in ("parquet", "csv"):
        if to in (args.output or "").lower().split(".")[1:][-2:]:
            return to
    raise RunlaneError("say which format to export", hint=f"add --to {'|'.join(TARGETS)}")
