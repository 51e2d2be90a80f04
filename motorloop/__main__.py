import sys

from motorloop.cli import main

sys.exit(main())
