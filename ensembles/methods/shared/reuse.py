"""Independent members that a finished run has already trained, so that another run need not train them again.

Member k is the same network in the single model, in every deep ensemble, in stacking and among MEAL's teachers. A run
lists such members in its record, and its folder holds their weights and curves.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors

from ensembles.core.console import say
from ensembles.core.digest import digest
from ensembles.core.errors import UserError, reading
from ensembles.methods.ensemble import WEIGHTS_FILE, Member
from ensembles.store.runs import RunFolder
from ensembles.training.state import Tally


@dataclass
class SharedMembers:
    """Loads a run's members from other runs that have trained them, and lists its own for later runs."""

    folders: list[Path]
    """The folders of the other runs that may hold this run's members."""
    setting: str
    """The hash of everything that determines a member's weights, apart from its number and its sampling."""
    offered: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The checksum and the training cost of each member of this run, stored as `members` in the run's record."""

    def offer(self, member: Member, k: int, sampling: str, tally: Tally) -> None:
        """List a trained member for later runs."""
        progress = {name: value for name, value in vars(tally).items() if name != "history"}
        self.offered[self._key(k, sampling)] = {"checksum": _checksum(member.state_dict()), "tally": progress}

    def load(self, member: Member, k: int, sampling: str) -> Tally | None:
        """Give the member its trained weights and return what they cost, if some run has them intact."""
        for folder in self.folders:
            # Another run's damaged folder is no reason to fail, since the member can be trained again.
            with suppress(UserError), reading(folder):
                run = RunFolder(folder)
                members = run.finished().get("members", {})
                listed = members.get(self._key(k, sampling))
                if not listed:
                    continue
                weights = _weights(folder, k)
                if _checksum(weights) != listed["checksum"]:
                    continue
                tally = Tally(**listed["tally"])
                tally.history = [row for row in run.curves() if row["stage"] == tally.name]
                member.load_state_dict(weights)
                say(f"Taking {tally.name} from {folder}, which trained the same network.")
                return tally
        return None

    def _key(self, k: int, sampling: str) -> str:
        return digest(self.setting, k, sampling)[:16]


def _weights(folder: Path, k: int) -> dict[str, Any]:
    prefix = f"members.{k}."
    with safetensors.safe_open(folder / WEIGHTS_FILE, "pt") as file:
        names = [name for name in list(file.keys()) if name.startswith(prefix)]
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}


def _checksum(weights: dict[str, Any]) -> str:
    arrays = [weights[name].cpu().numpy() for name in sorted(weights)]
    return digest(*arrays)[:16]
