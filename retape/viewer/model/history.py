"""The runs and suites that this folder has kept."""

from retape.traces import history
from retape.viewer.model.run import Json


def page() -> Json:
    return {"page": "history", "title": "History", "runs": history.headings("run"), "suites": history.headings("suite")}
