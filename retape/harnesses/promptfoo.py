"""`python -m retape.harnesses.promptfoo > retape.mjs` writes the provider for promptfoo."""

import sys
from importlib import resources

if __name__ == "__main__":
    sys.stdout.buffer.write(resources.files("retape.harnesses").joinpath("promptfoo.mjs").read_bytes())
