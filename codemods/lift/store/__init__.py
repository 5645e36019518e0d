"""The named-store form of a lifted graph. `lift.py` lists the stages."""
