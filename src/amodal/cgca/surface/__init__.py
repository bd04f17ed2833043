"""From the decoder to a finished mesh: extraction, denoising, fitting and carving."""
