"""What a build learns from earlier versions."""
