"""Reading and writing tables in batches, through DuckDB."""
