"""One file per subcommand: options and help only, so that `--help` stays quick."""
