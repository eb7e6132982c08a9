from heptare.cli import main

main()
