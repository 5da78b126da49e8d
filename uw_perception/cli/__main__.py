"""``uw-perception``."""

from __future__ import annotations

import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from uw_perception.errors import UserError, explain
from uw_perception.files import write_json
from uw_perception.process import keep_large_buffers

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may not have every letter of a name
    logging.basicConfig(format="%(message)s")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    keep_large_buffers()
    try:
        from uw_perception.cli.parser import build_parser  # here, so that a missing library gets its one line

        arguments = build_parser().parse_args(argv)
        module, function = arguments.run
        if arguments.json and arguments.json.is_dir():
            raise UserError(f"--json needs a file name, and {arguments.json} is a folder")
        result = getattr(importlib.import_module(f"uw_perception.cli.{module}"), function)(arguments)
        if arguments.json and os.environ.get("RANK", "0") == "0":
            write_json(arguments.json, result)
        if "error" in result:  # the work that could be done is kept
            raise UserError(result["error"])
    except BrokenPipeError:  # whoever read the output has seen enough
        return 141
    except (UserError, OSError, ModuleNotFoundError) as error:
        print(f"uw-perception: {explain(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("uw-perception: interrupted", file=sys.stderr)
        return INTERRUPTED
    return INTERRUPTED if result.get("partial") else 0


if __name__ == "__main__":
    sys.exit(main())
