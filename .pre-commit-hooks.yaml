- id: retape-check
  name: retape check
  description: Validates cassettes, and fails on anything secret-like in them.
  entry: retape check
  language: python
  files: (^|/)cassettes/.*\.ya?ml$
