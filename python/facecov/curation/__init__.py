"""Finding the subjects of a training set whose photos show more than one person."""
