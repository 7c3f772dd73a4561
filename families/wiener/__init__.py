"""The drift diffusion model."""
