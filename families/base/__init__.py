"""What families are made of: parameters, links, scales and checks."""
