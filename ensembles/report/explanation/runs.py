"""The explanation of a board of our own runs."""

from ensembles.core.errors import reading
from ensembles.core.parts import cut_of
from ensembles.core.predictions import PART, Predictions
from ensembles.experiments.parts import predictions_to_cut
from ensembles.report.explanation.study import Explanation, explain
from ensembles.report.leaderboard.board import Board, Contender
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder


def explain_runs(board: Board) -> Explanation:
    def load(contender: Contender, seed: int) -> Predictions:
        test = predictions_to_cut(RunFolder(contender.folders[seed]))
        part = cut_of(test) if board.cut is None else board.cut
        if "lengths" in test:
            # In tagging, the words become the examples, and each takes the part of its sentence.
            lengths = test.pop("lengths")
            part = part.repeat(lengths)
        return test | {PART: part}

    leader = board.ranked[0]
    first_run = next(iter(leader.folders.values()))
    folder = RunFolder(first_run)
    with reading(folder.path / DESCRIPTION_FILE):
        classes = folder.description()["classes"]
    return explain(board, load, classes)
