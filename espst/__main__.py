"""`python -m espst` is the `espst` command."""

from espst.bin.main import main

if __name__ == "__main__":
    main()
