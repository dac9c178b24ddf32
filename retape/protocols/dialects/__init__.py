"""How model APIs word requests and answers. A dialect that several providers speak is here too."""
