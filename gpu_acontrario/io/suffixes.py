"""File name extensions, for code that must not wait for NumPy to load."""

WRITTEN_IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".pgm", ".ppm")
READ_IMAGES = (*WRITTEN_IMAGES, ".gif", ".pbm", ".pnm", ".jfif", ".apng")
RESULTS = (".csv", ".json", ".svg")
