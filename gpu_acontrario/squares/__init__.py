"""Black squares, the simplest a contrario detector."""
