"""From a TOML file to a checked plan, and from that to blocks in seeded order."""
