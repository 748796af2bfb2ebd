"""The command line: arguments and printing. Commands import the rest when they run."""
