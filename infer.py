"""The same as `zoo infer`."""

import sys

from zoo.cli import main

if __name__ == "__main__":
    sys.exit(main(["infer", *sys.argv[1:]]))
