import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parent.parent / "examples" / "weather" / "demo.py"


def test_the_demo_gives_one_answer_recorded_replayed_and_under_faults(retape):
    result = subprocess.run([sys.executable, DEMO], cwd=retape.folder, env=retape.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    answers = [line for line in result.stdout.splitlines() if line.startswith("It will be")]
    assert (len(answers), len(set(answers))) == (3, 1)
    assert "3 replayed, 0 recorded, 0 live, 0 missed, 0 faults, 0 unused" in result.stderr
    assert "the weather API failed" in result.stderr
