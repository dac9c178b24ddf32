"""The providers that speak OpenAI's dialects, with addresses and errors of their own."""
