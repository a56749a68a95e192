from konstruct.interfaces.cli import main

main()
