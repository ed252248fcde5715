"""The core's parts of `Pactive`, such as `Pactive.tasks`."""
