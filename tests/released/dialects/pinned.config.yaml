pin:
  temperature: 0
  seed: 7
  model: {vertex: claude-sonnet-4-5, azure: new, cohere: command-b, bedrock: anthropic.claude-sonnet-4-5}
