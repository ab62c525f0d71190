"""Models: the catalogue, downloads and conversions, and what a GGUF file needs."""
