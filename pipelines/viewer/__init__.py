"""The viewer: pages that a server on loopback makes from the records that they show."""
