"""`timed.py FILE ARGUMENT...` runs retape, and writes the CPU time of its command, without its agents', to FILE."""

import sys
import time
from pathlib import Path

import click

from retape.cli import main

if __name__ == "__main__":
    file, *arguments = sys.argv[1:]
    main.get_command(click.Context(main), arguments[0])  # imports take longer than small jobs, and vary more
    started = time.process_time()
    try:
        main(arguments, "retape")
    finally:
        Path(file).write_text(str(time.process_time() - started))
