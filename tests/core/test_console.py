from ensembles.core import console


def test_plain_lines_give_the_time_left(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(console, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    with console.progress("stage", total=100, done=20) as bar:
        for _ in range(5):
            now[0] += 4
            bar.advance()
    assert capsys.readouterr().err == "stage: 23%, 5 min left\n"  # 77 more at 4 s each
