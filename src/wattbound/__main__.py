from wattbound.cli.app import main

main()
