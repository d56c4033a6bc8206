"""Score `compare` against other libraries on eight tables. docs/performance.md has the method."""

from bench.quality import command

from ensembles.commands.guard import guarded

if __name__ == "__main__":
    guarded(command)
