"""What Ollama says of how likely each token was, and the model time that this saves."""
