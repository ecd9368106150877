import sys

INTERRUPTED = 130


def main() -> None:
    try:
        from .cli import run  # in here, so that Ctrl-C during the imports shows no traceback

        run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
