"""The study of the momentum-IALM paper, on N-BaIoT."""
