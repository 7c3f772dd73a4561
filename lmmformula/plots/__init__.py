"""The look of every figure, and the figures that need only tables or a test's result."""
