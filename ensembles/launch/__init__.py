"""From a command line to jobs, and from their outcomes to a summary."""
