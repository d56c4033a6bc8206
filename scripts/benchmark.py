"""Time training against its peers. docs/performance.md has the method and the figures."""

from bench.command import command

from ensembles.commands.guard import guarded

if __name__ == "__main__":
    guarded(command)
