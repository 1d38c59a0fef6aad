"""Write a cedar-engine plugin in Python."""
