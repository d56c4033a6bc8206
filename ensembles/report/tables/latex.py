"""A table's .tex file, which a paper of one or two columns can `\\input` as it is."""

from collections.abc import Sequence

from ensembles.report.grid import Grid, latex_text
from ensembles.report.tables import layouts, verdicts
from ensembles.report.tables.merged import MergedTable
from ensembles.report.tables.notes import notes

COLUMN_LETTERS = 52
"""About this many letters of a table fit into one of two columns. A wider table spans both."""
WITHOUT_BOOKTABS = (
    r"\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}"
    r"\ifdefined\cmidrule\else\def\cmidrule(#1)#2{\cline{#2}}\fi"
)
"""With these stand-ins for its rules, a table also compiles in a paper that does not load booktabs."""
PREAMBLE = r"""\documentclass[twocolumn]{article}
\usepackage[T1]{fontenc}
\usepackage[a4paper,margin=25mm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
"""


def table_file(merged: MergedTable, has_figure: bool, judged: Sequence[verdicts.Verdict] = ()) -> str:
    """The table, and then its figure and these verdicts."""
    table = merged.table
    caption = f"{table.title}. {table.about}"
    lines = _table(caption, table.name, layouts.grid(merged), notes(merged))
    if has_figure:
        lines += _figure(table.title, table.name)
    if judged:
        grid = verdicts.grid(judged).without("Needs")
        caption = f"{table.title}: the verdicts, from differences that are paired by seed."
        lines += _table(caption, f"{table.name}-verdicts", grid, remarks=[])
    return "\n".join(lines) + "\n"


def document(names: Sequence[str]) -> str:
    inputs = "".join(f"\\input{{{name}}}\\clearpage\n" for name in names)
    return f"{PREAMBLE}{inputs}\\end{{document}}\n"


def _table(caption: str, label: str, grid: Grid, remarks: Sequence[str]) -> list[str]:
    kind = "table" if grid.latex_letters() <= COLUMN_LETTERS else "table*"
    lines = [
        rf"\begin{{{kind}}}[tp]\centering",
        WITHOUT_BOOKTABS,
        _caption(caption, label) + r"\smallskip",
        grid.fitted_latex(),
    ]
    if remarks:
        lines.append(r"\par\smallskip{\footnotesize\raggedright")
        lines += [rf"{latex_text(remark)}\par" for remark in remarks]
        lines.append("}")
    lines.append(rf"\end{{{kind}}}")
    return lines


def _figure(caption: str, name: str) -> list[str]:
    """The figure is looked for beside this file, wherever the paper is. Without graphicx it is left out."""
    return [
        r"\ifdefined\includegraphics",
        r"\begin{figure*}[tp]\centering\providecommand{\CurrentFilePath}{}",
        r"\edef\figurefolder{\ifx\CurrentFilePath\empty\else\CurrentFilePath/\fi}",
        rf"\includegraphics[width=\linewidth,height=.8\textheight,keepaspectratio]{{\figurefolder {name}.pdf}}",
        _caption(f"{caption}, as we measured it.", f"{name}-figure"),
        r"\end{figure*}",
        r"\fi",
    ]


def _caption(text: str, label: str) -> str:
    escaped = latex_text(text.strip())
    return rf"\caption{{{escaped}}}\label{{{label}}}"
