"""Runs the commands of a JSON file in one process, so that a launch of several ranks pays for its imports once."""

import json
import sys
from pathlib import Path

from uq_nlp.cli import main

if __name__ == "__main__":
    commands = json.loads(Path(sys.argv.pop()).read_text())
    for command in commands:
        main(command)
