"""From a file, a DataFrame or arrays to scaled rows dealt out to clients. NumPy, on the host."""
