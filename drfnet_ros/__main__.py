import sys

from drfnet_ros.cli import main

sys.exit(main())
