"""FMODL: swarm-tuned, private, compressed federated learning."""
