from spectralift.cli import main

main()
