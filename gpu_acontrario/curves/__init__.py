"""Level lines, and the boundaries, edges and good continuations among them."""
