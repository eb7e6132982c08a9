"""The page as a terminal shows it."""

from heptare.report import terminal


def flat(text):
    return " ".join(text.split())


def printed(result):
    text = terminal.render_answer(result, "campaign")
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("\n") <= 30
    return flat(text)
