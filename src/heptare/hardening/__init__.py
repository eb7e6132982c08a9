"""What an admin needs to harden a node: texts for kernel profiles, and learned confinement."""
