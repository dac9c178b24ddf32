"""Secrets in free text: the files, command lines and addresses that a tool shows to an agent.

Every rule reads unescaped text, in which a JSON string's closing quote looks like any other. So a secret
holds a double quote only between two letters or digits, and replacing one never breaks the JSON around it.
"""
