"""Times our code beside its peers. Each measurement has a process, and the machine, to itself."""
