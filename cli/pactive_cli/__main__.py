from pactive_cli import main

main()
