"""The rules, one folder for each library."""
