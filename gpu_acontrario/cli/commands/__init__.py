"""One command a file. `gpu_acontrario.cli` lists them."""
