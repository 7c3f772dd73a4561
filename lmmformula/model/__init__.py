"""From a design, a family and priors to the program that is sampled, and its Bambi and PyMC form."""
