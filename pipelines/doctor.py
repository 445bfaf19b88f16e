"""`python -m pipelines.doctor`: says what any TFRecord files hold, and why they will not read."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Sequence

from .commands.terminal import failed, say


def main(
    arguments: Sequence[str] | None = None, program: str = "python -m pipelines.doctor"
) -> int:
    options = _parser(program).parse_intermixed_args(arguments)
    from schemas import DatasetError

    from .commands.progress import Silent, for_stderr
    from .diagnosis import code, report
    from .diagnosis.examine import examine, find_files
    from .diagnosis.explain import explain
    from .diagnosis.features import features_of
    from .diagnosis.findings import judge

    message = sys.stdin.read() if options.error == "-" else options.error
    try:
        with Silent() if options.sample else for_stderr() as progress:
            found = examine(find_files(options.files), options.sample, progress)
        if options.code and not found.records and not found.damaged:
            raise DatasetError("The files hold no records, so there is nothing to parse.")
    except (DatasetError, OSError) as error:
        return failed(error)
    except KeyboardInterrupt:
        print("Stopped. --sample 1000 reads only the starts of the files.", file=sys.stderr)
        return 130
    features = features_of(found)
    findings = list(judge(found, features))
    explanations = None if message is None else explain(message, found, features)
    source = code.program(found, features) if options.code and found.records else None
    if options.json:
        causes = None if explanations is None else list(map(dataclasses.asdict, explanations))
        facts = report.as_json(found, features, findings)
        print(json.dumps(facts | {"explanations": causes, "code": source}))
    elif explanations is None and source is None:
        say(*report.overview(found, features, findings))
    else:
        if explanations is not None:  # beside a program, it must not spoil `> parse.py`
            lines = report.explanation_lines(found, explanations)
            say(*lines, aside=bool(source))
        if source:
            print(source)
        if found.damaged:
            say("", *report.damage_lines(found), aside=True)
    return 3 if found.damaged else 0


def _parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program,
        description="Says what TFRecord files hold and where they are damaged. Any tool's will do.",
        epilog="exit status: 0 no damage, 1 storage failed, 2 no such files, 3 damaged",
    )
    parser.add_argument("files", nargs="+", metavar="FILES", help="files, folders or globs")
    parser.add_argument("--code", action="store_true", help="print a program that reads them")
    parser.add_argument(
        "--error", metavar="TEXT", help="explain this message of TensorFlow's; - reads stdin"
    )
    parser.add_argument(
        "--sample", type=_count, metavar="N", help="read only about N records, for a quick answer"
    )
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a number of records, such as 1000")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
