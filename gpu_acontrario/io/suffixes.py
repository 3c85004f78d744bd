"""File name extensions, for code that must not wait for NumPy to load."""

COLOR_IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".ppm")
WRITTEN_IMAGES = (*COLOR_IMAGES, ".pgm")
READ_IMAGES = (*WRITTEN_IMAGES, ".gif", ".pbm", ".pnm", ".jfif", ".apng")
RESULTS = (".csv", ".json", ".svg")
TABLES = (".csv", ".tsv", ".txt", ".dat")
