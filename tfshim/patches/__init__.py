"""The import hook, the registry of patches, and a package of patches for each library."""
