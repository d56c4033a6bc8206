"""The command line, and the only place that knows Hydra. Heavy imports wait until a job starts."""

import contextlib
import copy
import difflib
import importlib
import io
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write
from omegaconf.errors import OmegaConfBaseException

from ensembles import __version__
from ensembles.choices import CONFIG_DIR, listing
from ensembles.console import say
from ensembles.errors import UserError, missing_extra

if TYPE_CHECKING:
    from ensembles.launch.sweep import Sweep

LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_slurm": "slurm", "submitit_local": "slurm", "ray": "ray"}

_launch: dict[str, Any] = {}
"""Hydra's main returns nothing, so the single job's outcome, or the sweep's folder, is left here."""


def compose(overrides: Sequence[str]) -> dict[str, Any]:
    """The resolved settings that these overrides give on the command line."""
    return composer(overrides)({})


def composer(overrides: Sequence[str]) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    """Compose once. The function returned sets some dotted keys and resolves, which is far quicker than composing."""
    with _explained(), _own_hydra():
        composed = hydra.compose("train", as_typed(overrides))

    def resolve(settings: Mapping[str, Any]) -> dict[str, Any]:
        config = copy.deepcopy(composed)
        with _explained():
            for key, value in settings.items():
                OmegaConf.update(config, key, value)
            return _resolve(config)

    return resolve


@contextlib.contextmanager
def _own_hydra() -> Iterator[None]:
    """Works inside a running Hydra application too, be it one of our jobs or the user's own."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = outer


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_explain(error)) from error


def quoted(text: str) -> str:
    """As the value of an override, whatever characters it holds."""
    return QuotedString(text, Quote.single).with_quotes()


def as_typed(arguments: Sequence[str]) -> list[str]:
    """The arguments, with quotes around each path that Hydra would refuse or would take for a sweep.

    Any other value that Hydra cannot parse is refused, in a message that shows it quoted.
    """
    parser, typed = OverridesParser.create(), []
    for argument in arguments:
        key, _, value = argument.partition("=")
        if re.fullmatch(r"\+{0,2}[A-Za-z_][\w.]*", key) and not re.fullmatch(r"[\w./-]*", value, re.ASCII):
            is_path = key.endswith(("path", "_dir")) and not key.startswith("hydra.")
            literal = f"{key}={quoted(value.replace('${', chr(92) + '${'))}"
            try:
                parser.parse_overrides([argument])
                argument = literal if is_path and os.path.exists(os.path.expanduser(value)) else argument  # noqa: PTH110, PTH111
            except HydraException as error:
                if not is_path:
                    cause = str(error).strip().partition("\n")[0]
                    raise UserError(f"Cannot parse {argument} ({cause}). {as_one_value(argument)}") from error
                argument = literal
        typed.append(argument)
    return typed


def as_one_value(override: str) -> str:
    """The advice to quote an override, with what to type in a shell."""
    key, _, value = override.partition("=")
    written = f"{key}={quoted(value)}"
    shown = shlex.quote(written) if re.search(r'["$`!\\]', written) else f'"{written}"'
    return f"If the value is one name, quote it: {shown}"


def _resolve(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)


class RememberSweep(Callback):
    """Runs in the launching process, before the launcher is built."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        from ensembles.launch.leases import parallel_jobs
        from ensembles.launch.sweep import Sweep

        # Jobs may start in another directory, so they are told the sweep's folder by its absolute path.
        folder = Path(config.hydra.sweep.dir).expanduser().absolute()
        with read_write(config.hydra):
            config.hydra.sweep.dir = str(folder)
            config.hydra.overrides.hydra.append(f"hydra.sweep.dir={quoted(str(folder))}")
        _launch["sweep"] = sweep = Sweep(folder, Path(config.runs_dir).expanduser(), _resolve(config.wandb))
        launcher = config.hydra.launcher
        if "submitit" in launcher["_target_"]:
            sweep.relay_outcomes()
        elif "n_jobs" in launcher:
            with contextlib.suppress(UserError):  # A device that does not exist is reported by each job.
                launcher.n_jobs = parallel_jobs(launcher.n_jobs, config.device, config.jobs_per_gpu)
            if launcher.n_jobs != 1:  # joblib runs a pool of one in this very process.
                sweep.wait_on_interrupt()


def _job(config: DictConfig) -> None:
    from ensembles.launch.job import run_job

    context = HydraConfig.get()
    job_dir = Path(context.runtime.output_dir) if context.mode == RunMode.MULTIRUN else None
    pool = context.launcher.get("n_jobs") if job_dir else None
    with contextlib.chdir(context.runtime.cwd):
        values, overrides, work = _resolve(config), list(context.overrides.task), None
        if "planned" in values:  # `ensembles reproduce` lists its jobs in files, since they form no grid.
            from ensembles.reproduce.job import Job

            work = Job.load(values["planned"])
            values, overrides = work.values, [*work.overrides, f"seed={work.values['seed']}"]
        _launch["outcome"] = run_job(values, overrides, job_dir, pool, work)


def train() -> None:
    """Train one run, or a sweep with -m."""

    def command() -> int:
        _run_hydra()
        if "sweep" in _launch:
            return _launch["sweep"].conclude()
        return _launch["outcome"].conclude() if _launch else 0

    _guarded(command)


def sweep(arguments: Sequence[str]) -> "Sweep":
    """Do what `train.py -m ARGUMENTS` does, under any launcher, but leave the summing up to the caller."""
    given, sys.argv = sys.argv, [sys.argv[0], "--multirun", *arguments]
    try:
        _run_hydra()
    finally:
        sys.argv = given
    return _launch["sweep"]


def _run_hydra() -> None:
    _launch.clear()
    sys.argv = [sys.argv[0], *as_typed(sys.argv[1:])]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Makes Hydra raise its errors, so that they can be put briefly.
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    OmegaConf.register_new_resolver("ensembles.choices", listing, replace=True)
    try:
        with _explained():
            hydra.main(str(CONFIG_DIR), "train", version_base="1.3")(_job)()
    except UserError:
        raise
    except Exception as error:
        if not _launch and isinstance(error, ValueError):  # Hydra's word for flags that do not go together.
            raise UserError(str(error)) from error
        if "sweep" not in _launch:
            raise
        # Jobs report their own errors, so this one is the launcher's: a killed worker, say.
        _launch["sweep"].conclude()
        raise UserError(
            f"The sweep stopped early; the same command resumes it. {type(error).__name__}: {error}"
        ) from error


def _guarded(command: Callable[[], int]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An ASCII locale has no ±.
    try:
        code = command()
    except UserError as error:
        say(f"Error: {error}")
        code = 1
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to go on.")
        code = 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    sys.exit(code)


def _explain(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if group == "hydra/launcher" and name in LAUNCHER_EXTRAS:
            return missing_extra(f"The {name} launcher", LAUNCHER_EXTRAS[name])
        if error.options:
            guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, error.options, 1))
            return f"There is no {group}={name}.{guess}\nChoose from: {', '.join(error.options)}."
    cause = error.__cause__
    if "Could not override" in str(error) and (key := getattr(cause, "full_key", None)):
        known = ", ".join(name for name in getattr(cause, "parent_node", ()) if name not in ("_target_", "hydra"))
        return f"There is no setting {key}." + (f"\nChoose from: {known}." if known else "")
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if "Ambiguous value" in lines[0]:
        override = lines[0].partition("'")[2].removesuffix("'")
        return f"{lines[0]}. To sweep over the values, add -m. {as_one_value(override)}"
    return "\n".join(lines[:2])


COMMANDS = {
    "train": (None, "Train one run, or a sweep with -m."),
    "predict": ("ensembles.serving.predict", "Predict a file's examples with a finished run."),
    "export": ("ensembles.serving.export", "Write a finished run's model as ONNX."),
    "compare": ("ensembles.compare.command", "Rank the methods that apply to a data set."),
    "tune": ("ensembles.tuning.command", "Search a method's settings on validation data."),
    "analyse": ("ensembles.report.analysis", "Describe how a finished run's members specialise."),
    "reproduce": ("ensembles.reproduce.command", "Train the cells of the papers' tables, and write the tables."),
    "tables": ("ensembles.reproduce.outputs", "Write the papers' tables from stored records."),
    "data": ("ensembles.reproduce.data", "Show which data sets are present, and download the rest."),
}
"""The module whose `command(arguments)` returns the exit code, and a line of help."""


def run_command(module: str) -> None:
    _guarded(lambda: importlib.import_module(module).command(sys.argv[1:]))


def main() -> None:
    """The installed `ensembles` command."""
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name in COMMANDS:
        sys.argv = [f"ensembles {name}", *sys.argv[2:]]
        module = COMMANDS[name][0]
        run_command(module) if module else train()
    elif name == "--version":
        print(__version__)
    elif name in ("-h", "--help"):
        print("usage: ensembles COMMAND [--help] [overrides]\n")
        for key, (_, purpose) in COMMANDS.items():
            print(f"  {key:11}{purpose}")
    else:
        sys.exit(f"Error: there is no command {name!r}. Choose from: {', '.join(COMMANDS)}.")
