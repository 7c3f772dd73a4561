"""Write results up: tables, APA text, a script that repeats them, and one HTML page with all of it."""
