"""Compiled log densities: written once in PyTensor, differentiated, vectorised and cached."""
