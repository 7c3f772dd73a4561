"""From a program to converged draws: a pilot, nutpie's NUTS, checks, and repair."""
