"""Our checkpoints; Hugging Face weights and tokenizers."""
