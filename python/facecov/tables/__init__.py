"""Reading CSV and Parquet. It knows nothing of faces."""
