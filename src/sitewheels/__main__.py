import sys

from sitewheels.cli import main

sys.exit(main())
