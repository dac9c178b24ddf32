"""The history."""

from retape.traces import history


def test_the_history_keeps_to_its_size_and_outlives_damage(retape, monkeypatch):
    monkeypatch.chdir(retape.folder)
    monkeypatch.setattr(history, "MAX_BYTES", 3500)
    for number in range(9):
        history.keep("run", str(number), {}, "x" * 998)
    assert [each["id"] for each in history.headings("run")] == ["8", "7", "6"]
    retape.write(".retape/history/history.db", "rubbish" * 999)
    for name in ("lost", "kept"):
        history.keep("run", name, {}, "")
    assert [each["id"] for each in history.headings("run")] == ["kept"]
