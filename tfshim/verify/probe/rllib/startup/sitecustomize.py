"""Python runs this in each process that the program starts, Ray's workers among them."""

import sys

if sys.version_info >= (3, 6):
    from tfshim.verify.probe.rllib import install

    install.in_child()
