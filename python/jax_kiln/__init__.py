"""Kiln, a CPU backend for JAX. Set JAX_PLATFORMS=kiln to use it; that needs no import."""

from jax_kiln.explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
