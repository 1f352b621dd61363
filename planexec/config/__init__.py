"""Configuration: found and layered without heavy imports, then checked once into frozen settings."""
