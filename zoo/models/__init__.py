"""One method a file. Each imports torch, einops and the standard library only, and works when copied alone."""
