"""Check training on a GPU against the CPU, and project the papers' tables' times. See docs/performance.md."""

from ensembles.cli import run_command

if __name__ == "__main__":
    run_command("ensembles.bench.gpu_check")
