import sys

from tfshim.cli import main

sys.exit(main())
