"""The stages of `./run verify`."""
