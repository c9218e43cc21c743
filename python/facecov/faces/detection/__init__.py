"""Finding a photo's faces, and choosing one."""
