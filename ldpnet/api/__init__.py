"""The Python API. `ldpnet/__init__.py` lists its public names."""
