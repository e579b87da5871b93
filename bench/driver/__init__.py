"""What `./run bench` runs. bench/README.md describes the method and the result format."""
