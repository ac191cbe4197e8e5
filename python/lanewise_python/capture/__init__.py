"""What runs inside a program under `lanewise run`. The program keeps its own builds and caches."""
