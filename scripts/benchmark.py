"""Time training against its peers. docs/performance.md has the method and the figures."""

from ensembles.cli import run_command

if __name__ == "__main__":
    run_command("bench.command")
