"""The packages that migrated code needs on each target."""

from collections.abc import Collection

# The versions that each target is tested with.
_RLLIB = {
    "1.13": ("ray[rllib]==1.13.0", "tensorflow==2.9.*", "tensorflow-probability==0.17.*", "numpy<1.24"),
    "2.8": (
        "ray[rllib]==2.8.1",
        "tensorflow==2.15.*",
        "tensorflow-probability==0.23.*",
        "setuptools<70",
        "pyarrow<15",
    ),
    "2.9": (
        "ray[rllib]==2.9.3",
        "tensorflow==2.15.*",
        "tensorflow-probability==0.23.*",
        "setuptools<70",
        "pyarrow<15",
    ),
    "2.61": (
        "ray[rllib]==2.61.*",
        "tensorflow==2.22.*",
        "tf-keras==2.22.*",
        "tensorflow-probability==0.25.*",
        "pillow",
    ),
}


def packages_for(imported: Collection[str], ray: str, graph_mode: bool) -> list[str]:
    """What to install for code with these top-level imports."""
    if "ray" in imported:
        only_torch = "torch" in imported and "tensorflow" not in imported
        return [each for each in _RLLIB[ray] if not (only_torch and each.startswith(("tensorflow", "tf-")))]
    packages = ["tensorflow>=2.9"] if {"tensorflow", "keras", "tf_keras"} & set(imported) else []
    if packages and (graph_mode or "tf_keras" in imported) and ray == "2.61":
        packages.append("tf-keras")
    return packages + ["tensorflow-probability[tf]"] * ("tensorflow_probability" in imported)
