"""What the commands share: flags, the config file, progress and printing."""
