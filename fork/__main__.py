from fork.cli.main import main

main()
