"""Train one run, or a sweep with -m. `python train.py --help` lists the choices."""

from ensembles.cli import train

if __name__ == "__main__":
    train()
