"""The compiled log posterior. It is one function for every model: a model is only data to it."""
