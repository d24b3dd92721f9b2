from pairsmith.cli import main

main()
