"""Images that are taken a block at a time: by Dask's scheduler, or by a plain loop."""
