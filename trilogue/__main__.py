from trilogue.cli import main

main()
