"""From photos to the face table: decode, locate, align, embed."""
