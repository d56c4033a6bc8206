"""Check training on a GPU against the CPU, and project the papers' tables' times. See docs/performance.md."""

from bench.gpu_check import command

from ensembles.commands.guard import guarded

if __name__ == "__main__":
    guarded(command)
