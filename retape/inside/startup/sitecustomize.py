"""Python runs this at start-up, because retape puts this folder on PYTHONPATH.

The folder holds nothing else, so that it hides none of the agent's modules.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _start_retape() -> None:
    """Load the package around this folder without retape itself, which this Python may not have."""
    if "_retape_inside" not in sys.modules:
        parent = sys.modules["_retape_inside"] = type(sys)("_retape_inside")
        parent.__path__ = [os.path.dirname(os.path.dirname(_HERE))]
        __import__("_retape_inside.inside").inside.start()


def _run_the_next() -> None:
    """Run the sitecustomize that this one hides, and leave the agent the `sys.path` that it would have had."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


try:
    _start_retape()
finally:
    _run_the_next()
sys.modules["_retape_inside.inside"].wait_if_warm()
