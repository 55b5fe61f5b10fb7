"""The file format: a container of JSON and arrays, and the names of what it holds."""
