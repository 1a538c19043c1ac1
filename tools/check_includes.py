"""Checks that includes flow down the table of folders in docs/architecture.md, with no circle."""

import graphlib
import re
import sys
from pathlib import Path


def find_faults(root: Path) -> list[str]:
    """One line for each include that goes the wrong way."""
    page = (root / "docs/architecture.md").read_text()
    table = page.partition("\n## Folders\n")[2].partition("\n## ")[0]
    # The public headers, under include/kiln, come below all.
    order = [*re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE), "kiln"]
    faults = [
        f"src/{folder.name} is not in the table of folders in docs/architecture.md"
        for folder in sorted((root / "src").iterdir())
        if folder.name not in order
    ]
    includes = {
        path.relative_to(root / top).as_posix(): re.findall(
            r'^#include "(.+)"', path.read_text(), re.MULTILINE
        )
        for top in ("src", "include")
        for path in sorted((root / top).rglob("*.[ch]"))
    }
    for file, headers in includes.items():
        folder = file.partition("/")[0]
        above = order[: order.index(folder)] if folder in order else []
        for header in headers:
            if folder == "kiln" and f"kiln/{header}" in includes:
                continue
            if header not in includes:
                faults.append(f"{file} includes {header}, which is no path under src or include")
            elif (other := header.partition("/")[0]) in above:
                faults.append(f"{file} includes {header}, but {other} stands above {folder}")
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as error:
        faults.append("headers include each other: " + ", ".join(error.args[1]))
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(__file__).parent.parent)) or None)
