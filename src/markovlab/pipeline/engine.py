"""Snakemake's command line, as `markovlab run` starts it."""

import gc
import io
import sys
from contextlib import redirect_stderr


def main() -> int:
    gc.set_threshold(50_000)  # or a fifth of the imports' time goes to looking for garbage
    from snakemake.cli import args_to_api, parse_args
    from snakemake.exceptions import print_exception
    from snakemake.utils import available_cpu_count

    try:
        try:
            with redirect_stderr(said := io.StringIO()):  # it names the profiles that it reads
                parser, args = parse_args(sys.argv[1:])
        except SystemExit:
            if cause := said.getvalue().partition(" error: ")[2]:  # which follows a page of usage
                print(f"Error: {cause.strip()}", file=sys.stderr)
            raise
        # On a cluster, --cores would limit the threads of every job to those of the login node.
        if args.executor in (None, "local") and args.cores is None and args.jobs is None:
            args.cores = available_cpu_count()
        return 0 if args_to_api(args, parser) else 1
    except KeyboardInterrupt:
        return 1
    except Exception as error:
        print_exception(error)
        return 1
    finally:
        gc.freeze()  # so that Python does not search all of it again as it ends


if __name__ == "__main__":
    sys.exit(main())
