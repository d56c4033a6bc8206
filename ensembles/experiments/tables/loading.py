"""Loading tables and budgets: ours from configs/tables/, or the user's from their own folder."""

from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ensembles.config.compose import read_yaml
from ensembles.core.choices import CONFIG_DIR, names
from ensembles.core.errors import UserError, reading
from ensembles.experiments.tables.spec import OUR_FAMILIES, Budget, Pool, Table, Written

BUDGETS = {
    "paper": "The recipes are those that the configs give.",
    "cpu": "The recipes are reduced for a laptop.",
    "smoke": "Each run takes a few steps, to prove that it works. The scores mean nothing.",
}
"""The budgets, each with a description for a user's folder of tables that gives none."""
W = TypeVar("W", bound=Written)


def table_names(config_dir: Path | None = None) -> list[str]:
    """The user's tables, or ours paper by paper."""
    if config_dir is None:
        pooled: list[str] = []
        for pool in _our_pools():
            pooled.extend(pool.tables)
        others = [name for name in names("tables") if name not in pooled]
        return pooled + others
    own = names("tables", config_dir)
    if not own:
        example = config_dir / "tables" / "my_table.yaml"
        raise UserError(f"{config_dir} holds no table. A table is a file such as {example}.")
    return own


def load_table(name: str, config_dir: Path | None = None) -> Table:
    if name not in table_names(config_dir):
        raise UserError(f"There is no table {name}. Choose from: {', '.join(table_names(config_dir))}.")
    if config_dir is None:
        return _our_table(name)
    return _table(name, config_dir, _users_pools(config_dir))


def _table(name: str, config_dir: Path, pools: list[Pool]) -> Table:
    """A table with its pool. One that no pool lists is a pool by itself."""
    path = config_dir / "tables" / f"{name}.yaml"
    pools = [pool for pool in pools if name in pool.tables]
    if len(pools) > 1:
        raise UserError(f"The pools {pools[0].name} and {pools[1].name} both list the table {name}. Leave it in one.")
    if pools:
        table = _read(Table, path, name=name, pool=pools[0])
    else:
        # Its pool takes the table's title, which is known only once the file is read.
        own_pool = Pool(name=name, title=name, tables=(name,))
        table = _read(Table, path, name=name, pool=own_pool)
        titled_pool = table.pool.replace(title=table.title)
        table = table.model_copy(update={"pool": titled_pool})
    if config_dir != CONFIG_DIR and not any(claim.main for claim in table.claims):
        table = _with_main_claims(table)
    return table


def _with_main_claims(table: Table) -> Table:
    """A user who marks no claim as main means all of them, apart from any controls and extensions beside them."""
    main_claims = [claim for claim in table.claims if claim.family not in OUR_FAMILIES]
    if not main_claims:
        main_claims = list(table.claims)
    claims = []
    for claim in table.claims:
        is_main = claim in main_claims
        claims.append(claim.replace(main=is_main))
    return table.model_copy(update={"claims": tuple(claims)})


def _users_pools(config_dir: Path) -> list[Pool]:
    pools = []
    for name in names("tables/pools", config_dir):
        path = config_dir / "tables" / "pools" / f"{name}.yaml"
        pool = _read(Pool, path, name=name)
        for table in pool.tables:
            known = table_names(config_dir)
            if table not in known:
                raise UserError(f"In {path}: there is no table {table}. Choose from: {', '.join(known)}.")
        pools.append(pool)
    return pools


@cache
def _our_pools() -> list[Pool]:
    folder = CONFIG_DIR / "tables" / "pools"
    return [_read(Pool, folder / f"{name}.yaml", name=name) for name in ("sane", "singleens", "deep_ensembles")]


@cache
def _our_table(name: str) -> Table:
    return _table(name, CONFIG_DIR, _our_pools())


@cache
def _our_budget(name: str) -> Budget:
    budget = _read(Budget, CONFIG_DIR / "tables" / "budgets" / f"{name}.yaml", name=name)
    if name == "paper":
        return budget
    return _with_all_networks(budget)


def _with_all_networks(budget: Budget) -> Budget:
    """A backbone for which a budget has no name of its own is called as at our paper budget."""
    return budget.replace(networks=_our_budget("paper").networks | budget.networks)


def load_budget(name: str, config_dir: Path | None = None) -> Budget:
    """A budget's rules for our tables, or for the user's, which have none unless their folder gives some."""
    if name not in BUDGETS:
        raise UserError(f"There is no budget {name}. Choose from: {', '.join(BUDGETS)}.")
    if config_dir is None:
        return _our_budget(name)
    path = config_dir / "tables" / "budgets" / f"{name}.yaml"
    if path.exists():
        budget = _read(Budget, path, name=name, config_dir=config_dir, about=BUDGETS[name])
    else:
        budget = Budget(name=name, config_dir=config_dir, about=BUDGETS[name])
    return _with_all_networks(budget)


def _read(kind: type[W], path: Path, name: str, **defaults: Any) -> W:
    """Read and check a file. Its content may replace the defaults, but not the name, which is the file's own."""
    with reading(path, "docs/extending.md has an example of a table."):
        try:
            content = read_yaml(path)
            return kind.model_validate({**defaults, **content, "name": name})
        except ValidationError as error:
            raise UserError(_explain(error, path)) from error


def _explain(error: ValidationError, path: Path) -> str:
    """The first problem with a file, and where in the file it is."""
    problem = error.errors()[0]
    steps = []
    for step in problem["loc"]:
        if isinstance(step, int):
            step += 1  # People count a list's entries from 1.
        steps.append(str(step))
    place = " ".join(steps)

    if problem["type"] == "extra_forbidden":
        cause = "there is no such key"
    elif problem["type"] == "missing":
        cause = "it is missing"
    else:
        cause = problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list in brackets")

    if place:
        return f"In {path}, {place}: {cause}."
    return f"In {path}: {cause}."
