"""One small reader for each data set or file format. Each returns a protocol for `facecov.evaluate`."""
