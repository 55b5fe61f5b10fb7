"""Self-contained HTML pages, one module for each kind of result."""
