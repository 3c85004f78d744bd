"""The one entry for arrays, what all results share, and the orientation field."""
