"""Matrix without encryption, through `/sync` and matrix-nio."""

from pactive_adapters.channels.matrix.channel import MatrixChannel

__all__ = ["MatrixChannel"]
