from runlane.cli.main import run

run()
