"""Tables of log factors: the `Table` protocol, and its two kinds."""
