"""Rewrites the bytecode in this folder from the programs beside it. Run it after editing one."""

from pathlib import Path

from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

# The older targets use versions 0, 3 and 4 of the container, and the first version of each op.
TARGETS = {
    "values": ["0.9.0", "0.12.0", "0.14.0", "1.17.0"],
    "interface": ["1.17.0"],
    "sharded": ["1.17.0"],
    "workout": ["1.17.0"],
    "exchange": ["1.17.0"],
}

for name, versions in TARGETS.items():
    source = Path(__file__).with_name(f"{name}.mlir")
    for version in versions:
        with mlir.make_ir_context():
            module = ir.Module.parse(source.read_text())
            bytecode = stablehlo.serialize_portable_artifact(module, version, name != "values")
        source.with_name(f"{name}-{version}.mlirbc").write_bytes(bytecode)
