"""K independent networks, averaged (Lakshminarayanan et al. 2017): SANE's "random ensemble", SingleEns's NormalEns."""

from pydantic import PositiveInt

from ensembles.methods.base import Method, Sampling, Setup, Training
from ensembles.methods.ensemble import Average
from ensembles.methods.single import train_alone


class DeepEnsemble(Method[Average]):
    K: PositiveInt
    sampling: Sampling = "normal"

    def build(self, setup: Setup) -> Average:
        return Average(setup.member(k) for k in range(self.K))

    def fit(self, ensemble: Average, training: Training) -> None:
        for k, member in enumerate(ensemble.members):
            train_alone(member, k, training, self.sampling)

    def stages(self) -> int:
        return self.K
