"""Finds the files that make up a program, by their text alone."""

import re
from pathlib import Path
from typing import Dict, List

_IMPORT = re.compile(r"^[ \t]*(?:from\s+[\w.]+\s+import\s*\([^)]*|(?:from|import)\s.*)", re.MULTILINE)


def with_imports(root: Path, files: List[Path]) -> Dict[str, str]:
    """The texts of the files, and of the project's modules that they may import, by relative path."""
    by_name: Dict[str, List[Path]] = {}
    for path in filter(Path.is_file, root.rglob("*.py")):
        by_name.setdefault(path.parent.name if path.stem == "__init__" else path.stem, []).append(path)
    found, texts = list(files), []
    for file in found:
        texts.append(file.read_text("utf-8", "replace"))
        for name in set(re.findall(r"\w+", " ".join(_IMPORT.findall(texts[-1])))):
            found.extend(path for path in by_name.get(name, ()) if path not in found)
    return {file.relative_to(root).as_posix(): text for file, text in zip(found, texts)}


def mentions(root: Path, script: str, pattern: str) -> bool:
    """Whether a line of the script, or of what it imports, matches the pattern."""
    texts = with_imports(root, [root / script]).values()
    return any(re.search(pattern, text, re.MULTILINE) for text in texts)
