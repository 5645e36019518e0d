"""What the code means: names, values, calls, programs and the versions that it is for."""
