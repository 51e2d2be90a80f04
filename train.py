"""`python train.py ARGS` is `motorloop train ARGS`."""

import sys

from motorloop.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
