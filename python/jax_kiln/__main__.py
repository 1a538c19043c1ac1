"""Says how to build C programs against the libkiln in this package."""

import argparse
import sys
from pathlib import Path

from jax_kiln import compare

PREFIX = Path(__file__).resolve().parent
ANSWERS = {
    "cflags": (f"-I{PREFIX}/include", "the compiler's flags"),
    "libs": (f"-L{PREFIX}/lib -Wl,-rpath,{PREFIX}/lib -lkiln", "the linker's flags"),
    "prefix": (str(PREFIX), "the folder for CMAKE_PREFIX_PATH"),
    "pkgconfigdir": (f"{PREFIX}/lib/pkgconfig", "the folder for PKG_CONFIG_PATH"),
}


def main() -> None:
    if sys.argv[1:2] == ["compare"]:
        sys.exit(compare.main(sys.argv[2:]))
    parser = argparse.ArgumentParser(
        "python -m jax_kiln",
        description=__doc__,
        epilog="`python -m jax_kiln compare SCRIPT` times a script on jaxlib and on Kiln.",
    )
    for name, (answer, meaning) in ANSWERS.items():
        parser.add_argument(
            f"--{name}", action="append_const", dest="answers", const=answer, help=meaning
        )
    answers = parser.parse_args().answers
    if not answers:
        parser.error("expected at least one flag")
    if not (PREFIX / "include").is_dir():
        parser.exit(1, f"{PREFIX} has no C library; install Kiln with pip or cmake --install\n")
    print(*answers)


if __name__ == "__main__":
    main()
