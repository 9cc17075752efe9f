"""`python -m orsis` is the `orsis` command."""

from orsis.cli.app import main

if __name__ == "__main__":
    main()
