import sys

from markovlab.cli import main

sys.exit(main())
