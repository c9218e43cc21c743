from facecov.cli import main

main()
