"""What several commands share: options, output, and running an agent."""
