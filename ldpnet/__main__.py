"""The `ldpnet` command."""

import os

from ldpnet.threads import ONE_BLAS_THREAD


def main() -> None:
    os.environ.update(ONE_BLAS_THREAD)
    try:
        from ldpnet.cli import cli
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    cli(prog_name="ldpnet")


if __name__ == "__main__":
    main()
