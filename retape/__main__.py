from retape.cli import main

main(prog_name="retape")
