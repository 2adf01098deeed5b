import sys

from ngjax.cli import main

sys.exit(main())
