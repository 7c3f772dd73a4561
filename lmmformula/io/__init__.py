"""Files: data in many formats, safe output, and where a table came from."""
