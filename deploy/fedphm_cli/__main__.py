from fedphm_cli.main import main

main()
