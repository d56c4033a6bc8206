"""The one engine for experiments: from cells and seeds to a plan, to launched jobs, and to scores."""
