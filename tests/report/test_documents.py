import csv
import io
from html.parser import HTMLParser

from ensembles.report.grid import Grid, latex_text
from ensembles.report.page import Bullets, Code, Heading, Illustration, as_html, as_markdown
from ensembles.report.plotting import png

AWKWARD = '<b onclick="x">a|b</b> & 50% $x^2$ _c_'


def test_text_stays_text_in_html():
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)

        def handle_data(self, data):
            texts.append(data)

    tags, texts = set(), []
    blocks = [AWKWARD, Heading(AWKWARD), Bullets([AWKWARD]), Code(AWKWARD), Grid([AWKWARD], [[AWKWARD]])]
    Reader().feed(as_html(AWKWARD, [*blocks, Illustration("a.png", b"", AWKWARD)]))
    assert "b" not in tags and texts.count(AWKWARD) == 8


def test_text_stays_text_in_markdown_and_latex():
    assert Grid(["a_b", "n"], [["x|<y>\n_z_", "*1*"]]).markdown().splitlines() == [
        "| a_b | n |",
        "| --- | --: |",
        r"| x\|\<y\> \_z\_ | \*1\* |",
    ]
    assert as_markdown("t", [Code("```")]).endswith("````sh\n```\n````\n")
    assert latex_text(r"\a_b 5% ± --x") == r"\textbackslash{}a\_b 5\% $\pm$ -{}-x"


def test_no_csv_cell_is_a_formula():
    rows = list(csv.reader(io.StringIO(Grid(["=1+1", "@a"], [["-0.5", "-2+3"], ['a,"b"', "+cmd"]]).csv())))
    assert rows == [["'=1+1", "'@a"], ["-0.5", "'-2+3"], ['a,"b"', "'+cmd"]]


def test_a_drawing_gives_the_same_bytes_and_takes_any_label():
    first, second = (png(lambda figure: figure.subplots().set_title(r"$\bad{$"), (1, 1)) for _ in range(2))
    assert first == second and first.startswith(b"\x89PNG")
